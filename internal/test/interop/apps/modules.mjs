// Shows each page of modules_test.go under the policy that the extension's specification
// builds from a view's CSP. A page must work exactly if Install has accepted it.
// One that Install warns of may have a load blocked, and must still finish.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { launch } from "../harness/chromium.mjs";

const job = JSON.parse(process.argv[2]);
const cases = JSON.parse(job.cases);

function policy(csp) {
  const sources = (list = []) => ["'self'", ...list].join(" ");
  const resources = sources(csp.resourceDomains);
  return `default-src 'none'; script-src 'unsafe-inline' ${resources}; style-src 'unsafe-inline' ${resources}; img-src data: ${resources}; ` +
    `connect-src ${sources(csp.connectDomains)}; frame-src 'none'; base-uri ${sources(csp.baseUriDomains)}`;
}

// Like a host's sandbox, it has the page and none of the view's other files.
const sandbox = createServer((request, response) => {
  const shown = cases[request.url.slice(1).split("?")[0]];
  if (!shown) return response.writeHead(404).end();
  response.writeHead(200, { "Content-Type": "text/html", "Content-Security-Policy": policy(shown.csp) }).end(shown.page);
}).listen(0, "127.0.0.1");
await once(sandbox, "listening");

const browser = await launch(job.chromium);
try {
  const page = await browser.newPage();
  await page.addInitScript(() => {
    globalThis.works = new Promise((resolve) => {
      setTimeout(resolve, 20_000, "no outcome");
      const failed = () => location.search === "?warned" || resolve(false);
      globalThis.done = () => resolve(true);
      for (const event of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(event, (e) => e.target.localName === "img" || failed(), true);
      }
      globalThis.Worker = class extends Worker {
        constructor(url) {
          super(url).onerror = failed;
        }
      };
    });
  });
  const wrong = [];
  for (const [i, { name, accepted, warned }] of cases.entries()) {
    await page.goto(`http://127.0.0.1:${sandbox.address().port}/${i}${warned ? "?warned" : ""}`);
    const outcome = await page.evaluate(() => works);
    if (outcome !== accepted) wrong.push(`${name}: ${outcome}`);
  }
  assert.deepEqual(wrong, []);
} finally {
  await browser.close();
  sandbox.close();
}
