// A server with one transport, as many are written. After a restart, the TypeScript SDK refuses
// the old session with 400 "Server not initialized". With the argument "text", the server first
// looks at the session itself, and refuses in plain text.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const server = new McpServer({ name: "forgetful", version: "1" });
let calls = 0;
server.registerTool("count", {}, () => ({ content: [{ type: "text", text: `call ${++calls}` }] }));
const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
await server.connect(transport);
const [host, port] = process.argv[2].split(":");
createServer((req, res) => {
  const session = req.headers["mcp-session-id"];
  if (process.argv[3] === "text" && session && session !== transport.sessionId) {
    res.writeHead(400).end("Bad Request: No valid session ID provided");
  } else {
    transport.handleRequest(req, res);
  }
}).listen(port, host);
