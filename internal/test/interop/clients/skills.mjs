// Usage: node skills.mjs MODE URL
// Reads every file of every skill with the TypeScript client, which verifies each, and
// prints how many it saw.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { SkillsClient } from "@modelcontextprotocol/client/ext/skills";

const [mode, url] = process.argv.slice(2);
const client = new Client({ name: "skills", version: "1.0.0" }, { versionNegotiation: { mode } });
await client.connect(new StreamableHTTPClientTransport(new URL(url)));
const reader = new SkillsClient(client);

const { skills } = await reader.list();
let verified = 0;
let children = 0;
for (const skill of skills) {
  await reader.get(skill.uri);
  for (const file of skill.resources) verified += (await reader.read(skill, file.uri)).verified;
  children += (await reader.readDirectory(skill.uri.replace(/\/SKILL\.md$/, ""))).resources.length;
}
console.log(`${skills.length} skills, ${verified} files verified, ${children} children`);
await client.close();
