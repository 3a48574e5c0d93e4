import assert from "node:assert/strict";
import { launch } from "../harness/chromium.mjs";

export const job = JSON.parse(process.argv[2]);

// Opens a tool's view in the Inspector, and runs test with the page and the view's frame.
// An error or a dialog in the view fails the test.
export async function withView(title, test) {
  const browser = await launch(job.chromium);
  const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, colorScheme: "light" });
  page.setDefaultTimeout(60_000);
  const problems = [];
  page.on("console", (m) => m.type() === "error" && m.location().url === "about:srcdoc" && problems.push(m.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("dialog", (dialog) => problems.push(`dialog: ${dialog.message()}`) && dialog.dismiss());
  try {
    await page.goto(job.inspector);
    await page.getByRole("switch", { name: "Connect or disconnect" }).press("Space");
    await page.getByText("Apps", { exact: true }).click();
    await page.getByText(title, { exact: true }).click();
    const open = page.getByTestId("open-app");
    await open.or(page.locator("iframe")).waitFor(); // A tool with no arguments opens at once.
    if (await open.isVisible()) await open.click();
    await test(page, page.frameLocator("iframe").frameLocator("iframe"));
    assert.deepEqual(problems, []);
  } catch (error) {
    console.error(problems, await page.locator("body").ariaSnapshot());
    throw error;
  } finally {
    await browser.close();
  }
}
