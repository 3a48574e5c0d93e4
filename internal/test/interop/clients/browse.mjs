// Usage: node browse.mjs CLIENT TRANSPORT PLAN TARGET...
// Makes the requests of PLAN with a TypeScript client, and prints the results as
// JSON. TARGET is a URL, or a command for stdio.
import { connect } from "./connect.mjs";

const [kind, transportName, planJSON, ...target] = process.argv.slice(2);
const plan = JSON.parse(planJSON);

const { client, revision, faults } = await connect(kind, transportName, target);

const seen = { revision, calls: [], resources: [] };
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
