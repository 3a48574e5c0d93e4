// Usage: node report.mjs CLIENT TRANSPORT PAGES TARGET...
// Calls the tool of examples/jobs, does what each result's text says as a model would, and
// prints what it saw as JSON.
import { connect } from "./connect.mjs";

const [kind, transportName, pages, ...target] = process.argv.slice(2);
const questions = [];
const { client, revision, faults } = await connect(kind, transportName, target, (request) => {
  questions.push(request.params.message);
  return { action: "accept", content: { publish: true } };
});

// After a list, the client checks each result against its tool's output schema.
const { tools } = await client.listTools();
const interim = [];
let result = await client.callTool({ name: "report", arguments: { pages: Number(pages), pageMs: 1000 } });
for (;;) {
  const text = result.content.map((block) => block.text).join("");
  const next = /To get the result, call (\w+) with (\{.*?\})/.exec(text);
  if (!next) break;
  interim.push(text);
  result = await client.callTool({ name: next[1], arguments: JSON.parse(next[2]) });
}

const checked = tools.filter((tool) => tool.outputSchema).map((tool) => tool.name);
console.log(JSON.stringify({ revision, tools: tools.map((tool) => tool.name), checked, interim, questions, result, faults }));
await client.close();
