// Lists a server's tools with the TypeScript SDK, which checks each one, and prints their names.
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const client = new Client({ name: "list", version: "1" });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
const names = await client.listTools().then(({ tools }) => tools.map((tool) => tool.name), () => ["rejected"]);
console.log(names.join(" "));
await client.close();
