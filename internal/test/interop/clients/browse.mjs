// Usage: node browse.mjs CLIENT TRANSPORT PLAN TARGET...
// Makes the requests of PLAN with a TypeScript client, and prints the results as
// JSON. TARGET is a URL, or a command for stdio.
const [kind, transportName, planJSON, target, ...args] = process.argv.slice(2);
const plan = JSON.parse(planJSON);

const modes = { "client-legacy": "legacy", "client-auto": "auto", "client-pinned": { pin: "2026-07-28" } };
const entries =
  kind === "sdk"
    ? ["index", "stdio", "streamableHttp", "sse"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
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
const client = new sdk.Client({ name: "browse", version: "1.0.0" }, options);
const faults = [];
client.onerror = (error) => faults.push(String(error));
await client.connect(transport);

const seen = { revision: client.getNegotiatedProtocolVersion?.() ?? agreed, calls: [], resources: [] };
seen.tools = (await client.listTools()).tools.map((tool) => tool.name);
for (const call of plan.calls) {
  const result = await client.callTool(call);
  seen.calls.push({ text: result.content.map((block) => block.text).join(""), isError: result.isError });
}
let cursor;
do {
  const page = await client.listResources({ cursor });
  seen.resources.push(...page.resources.map((resource) => resource.uri));
  cursor = page.nextCursor;
} while (cursor);
seen.resource = (await client.readResource({ uri: plan.uri })).contents[0].text;

console.log(JSON.stringify({ ...seen, faults }));
await client.close();
