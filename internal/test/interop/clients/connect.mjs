// connect returns a TypeScript client with its default timeouts, the revision that it agreed on,
// and the errors that it reports outside a request. target is a URL, or a command for stdio.
// answer, if given, fills in the server's forms.
export async function connect(kind, transportName, [target, ...args], answer) {
  const modes = { "client-legacy": "legacy", "client-auto": "auto", "client-pinned": { pin: "2026-07-28" } };
  const entries =
    kind === "sdk"
      ? ["client/index", "client/stdio", "client/streamableHttp", "client/sse", "types"].map((name) => `@modelcontextprotocol/sdk/${name}.js`)
      : ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
  const sdk = Object.assign({}, ...(await Promise.all(entries.map((entry) => import(entry)))));

  const transport = {
    stdio: () => new sdk.StdioClientTransport({ command: target, args }),
    http: () => new sdk.StreamableHTTPClientTransport(new URL(target)),
    sse: () => new sdk.SSEClientTransport(new URL(target)),
  }[transportName]();

  // Version 1 tells only its transport which revision was agreed.
  let agreed;
  const setVersion = transport.setProtocolVersion?.bind(transport);
  transport.setProtocolVersion = (version) => {
    agreed = version;
    setVersion?.(version);
  };

  const options = kind === "sdk" ? {} : { versionNegotiation: { mode: modes[kind] } };
  if (answer) options.capabilities = { elicitation: { form: {} } };
  const client = new sdk.Client({ name: "interop", version: "1.0.0" }, options);
  if (answer) client.setRequestHandler(kind === "sdk" ? sdk.ElicitRequestSchema : "elicitation/create", answer);
  const faults = [];
  client.onerror = (error) => faults.push(String(error));
  await client.connect(transport);
  return { client, revision: client.getNegotiatedProtocolVersion?.() ?? agreed, faults };
}
