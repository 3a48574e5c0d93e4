// Usage: node browser.mjs JOB
// Signs in through package signin and Gitea; see browser.go. Before it answers a page,
// it prints {"page": NAME} and waits for a line. Its last line is the visit.
import { createInterface } from "node:readline";
import { launch } from "./chromium.mjs";

const job = JSON.parse(process.argv[2]);
const redirectUri = new URL(job.url).searchParams.get("redirect_uri");
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();

const browser = await launch(job.chromium);
const page = await browser.newPage({ viewport: { width: 800, height: 760 } });
page.setDefaultTimeout(90_000);
const visit = { problems: [] };
const onConsentPage = () => page.url() === job.url;
page.on("console", (message) => {
  if (onConsentPage() && message.type() === "error") visit.problems.push(message.text());
});
page.on("dialog", (dialog) => {
  visit.problems.push(`dialog: ${dialog.message()}`);
  return dialog.dismiss();
});
const arrived = new Promise((resolve) => {
  const note = (request) => request.url().startsWith(redirectUri) && resolve(request.url());
  page.on("response", (response) => note(response.request()));
  page.on("requestfailed", note);
});

async function before(name) {
  console.log(JSON.stringify({ page: name }));
  if ((await lines.next()).done) throw new Error("the test has ended");
}

async function act() {
  await page.goto(job.url);
  const answer = page.getByRole("button", { name: job.deny ? "Deny" : "Allow", exact: true });
  if (!(await answer.count())) throw new Error("this is not the consent page");
  visit.consent = await page.locator("body").ariaSnapshot();
  if (job.screenshot) await page.screenshot({ path: job.screenshot, fullPage: true });
  await before("consent");
  await answer.press("Enter");

  await page.locator("#user_name").fill(job.user.Name);
  await page.locator("#password").fill(job.user.Password);
  await before("login");
  await page.locator("#password").press("Enter");

  // Gitea asks only once for each user and application.
  await page.locator("#authorize-app").waitFor();
  await before("grant");
  await page.locator("#authorize-app").click();
  return page.waitForURL((url) => url.href.startsWith(redirectUri)).then(() => arrived);
}

try {
  // A step fails if nothing listens at the redirect URI, by which time the browser has arrived.
  const acted = act();
  acted.catch(() => {});
  visit.redirect = await Promise.race([arrived, acted]);
  console.log(JSON.stringify(visit));
} catch (error) {
  console.error(error, `\nat ${page.url()}:\n`, await page.locator("body").innerText({ timeout: 2000 }).catch(() => ""));
  process.exitCode = 1;
} finally {
  await browser.close();
  process.stdin.destroy();
}
