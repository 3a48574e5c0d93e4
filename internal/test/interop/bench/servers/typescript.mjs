// Serves the benchmark's add and echo on the TypeScript SDK, with JSON replies.
import { createServer } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const text = z.object({ text: z.string() });
const terms = z.object({ a: z.number().int(), b: z.number().int() });
const sum = z.object({ sum: z.number().int() });
const result = (out) => ({ content: [{ type: "text", text: JSON.stringify(out) }], structuredContent: out });

// The SDK builds a server for each request, so more tools would only cost it more.
function build() {
  const server = new McpServer({ name: "bench", version: "1.0.0" });
  server.registerTool("add", { inputSchema: terms, outputSchema: sum }, ({ a, b }) => result({ sum: a + b }));
  server.registerTool("echo", { inputSchema: text, outputSchema: text }, result);
  return server;
}

const http = createServer(toNodeHandler(createMcpHandler(build, { responseMode: "json" })));
http.keepAliveTimeout = 0; // The connections wait while the other servers take their turns.
http.listen(0, "127.0.0.1", () => console.log(`127.0.0.1:${http.address().port}`));
