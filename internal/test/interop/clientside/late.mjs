// Lists tools with the TypeScript SDK, lets the upstream answer, and uses the list that list_changed leads to.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [, , url, release] = process.argv;
const { promise: changed, resolve } = Promise.withResolvers();
const onChanged = (error, tools) => (error || tools.length) && resolve(tools ?? []);
const { promise: listening, resolve: opened } = Promise.withResolvers();
const watch = (to, init) => fetch(to, init).finally(() => init.method === "GET" && opened());
const client = new Client({ name: "late", version: "1" }, { listChanged: { tools: { onChanged, debounceMs: 0 } } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { fetch: watch }));
await listening;
setTimeout(() => process.exit(1), 40_000).unref();
const first = (await client.listTools()).tools;
await fetch(release);
const names = (await changed).map((tool) => tool.name);
const result = await client.callTool({ name: names[0], arguments: { a: 2, b: 3 } });
console.log(first.length, ...names, result.structuredContent.sum);
await client.close();
