// Usage: node client.mjs CLIENT URL
// A TypeScript client that knows only the server's URL. It prints {"open": URL} when
// it wants a browser, and reads the URL at which that arrived. It then calls the tool
// that each further line names, with any JSON arguments after the name, and prints
// {"text": RESULT, "isError": BOOLEAN}. After the line "expire", its access token is no
// longer valid.
import { createInterface } from "node:readline";

const [kind, target] = process.argv.slice(2);
const modules =
  kind === "sdk"
    ? ["@modelcontextprotocol/sdk/client/index.js", "@modelcontextprotocol/sdk/client/streamableHttp.js"]
    : ["@modelcontextprotocol/client"];
const { Client, StreamableHTTPClientTransport } = Object.assign({}, ...(await Promise.all(modules.map((name) => import(name)))));
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const print = (event) => console.log(JSON.stringify(event));

const memory = {};
const authProvider = {
  redirectUrl: process.env.REDIRECT_URL,
  clientMetadata: { client_name: "TypeScript client", redirect_uris: [process.env.REDIRECT_URL] },
  redirectToAuthorization: (url) => print({ open: url }),
};
for (const name of ["ClientInformation", "Tokens", "CodeVerifier", "DiscoveryState"]) {
  authProvider[`save${name}`] = (value) => void (memory[name] = value);
  authProvider[name[0].toLowerCase() + name.slice(1)] = () => memory[name];
}

const newTransport = () => new StreamableHTTPClientTransport(new URL(target), { authProvider });
const newClient = () => new Client({ name: "signin", version: "1.0.0" }, kind === "sdk" ? {} : { versionNegotiation: { mode: "auto" } });

const first = newTransport();
const refused = await newClient().connect(first).then(() => null, (error) => error);
if (!memory.CodeVerifier) throw refused ?? new Error("the server asked for no sign-in");
const answer = new URL((await lines.next()).value).searchParams;
await first.finishAuth(kind === "sdk" ? answer.get("code") : answer);

const client = newClient();
await client.connect(newTransport());
for await (const line of lines) {
  if (line === "expire") {
    memory.Tokens.access_token = "expired";
    continue;
  }
  const [, name, args] = line.match(/^(\S+) ?(.*)$/);
  const { content, isError } = await client.callTool({ name, arguments: args ? JSON.parse(args) : undefined });
  print({ text: content[0].text, isError });
}
await client.close();
