// Usage: node previews.mjs MODE URL TOOL...
// Calls each tool directly and through call_tool, reads back what was kept, and prints
// what it saw as JSON. MODE is "sdk" for version 1 of the client, "legacy" or a revision.
const [mode, url, ...tools] = process.argv.slice(2);
const entries =
  mode === "sdk"
    ? ["index", "streamableHttp"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client"];
const sdk = Object.assign({}, ...(await Promise.all(entries.map((entry) => import(entry)))));
const options = mode === "sdk" ? {} : { versionNegotiation: { mode: mode === "legacy" ? mode : { pin: mode } } };
const client = new sdk.Client({ name: "previews", version: "1.0.0" }, options);
await client.connect(new sdk.StreamableHTTPClientTransport(new URL(url)));
await client.listTools(); // From here on, the client checks results against their output schemas.

async function pagesOf(uri) {
  let text = "";
  for (let offset = 0; !Number.isNaN(offset); ) {
    const { content } = await client.callTool({ name: "read_result", arguments: { uri, offset } });
    text += content[0].text;
    offset = Number(/with offset (\d+)/.exec(content[1].text)?.[1]);
  }
  return text;
}

async function see(call) {
  try {
    const { content, structuredContent, isError } = await client.callTool(call);
    const { uri } = content.find((block) => block.type === "resource_link");
    const shown = content.map((block) => block.text ?? block.uri).join("") + (JSON.stringify(structuredContent) ?? "");
    return {
      isError,
      structured: JSON.stringify(structuredContent),
      size: [...shown].length,
      resource: (await client.readResource({ uri })).contents[0].text,
      pages: await pagesOf(uri),
    };
  } catch (error) {
    return { refused: String(error) };
  }
}

const seen = {};
for (const name of tools) {
  seen[name] = await see({ name, arguments: {} });
  seen[`call_tool ${name}`] = await see({ name: "call_tool", arguments: { name } });
}
console.log(JSON.stringify(seen));
await client.close();
