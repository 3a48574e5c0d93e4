// Uses examples/app in the Inspector as a person would. apps_test.go makes the folder.
import assert from "node:assert/strict";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { job, withView } from "./inspector.mjs";

await withView("Disk usage", async (page, view) => {
  const names = () => view.locator("li .name").allTextContents();
  const click = (name) => view.getByRole("button", { name, exact: true }).click();
  const colors = () => view.locator("body").evaluate((body) => [getComputedStyle(body).color, getComputedStyle(body).backgroundColor]);
  const brightness = (color) => Number(color.match(/\d+/)[0]);
  async function screenshot(theme) {
    await page.mouse.move(0, 0);
    if (job.screenshots) await page.screenshot({ path: join(job.screenshots, `${theme}.png`) });
  }

  await view.getByText("92.4 MB in 11 files").waitFor();
  assert.deepEqual(await names(), ["videos", "photos", "backup.tar", "music", "papers", "notes.txt"]);
  assert.equal(await view.locator("li .size").first().textContent(), "41.0 MB");
  await view.getByRole("img").first().evaluate((icon) => icon.decode()); // It fails if the host's policy blocks the icon.

  let [text, background] = (await colors()).map(brightness);
  assert.ok(text < 80 && background > 200, `light: ${await colors()}`);
  await screenshot("light");
  await page.getByRole("button", { name: "Toggle color scheme" }).click();
  await view.locator("html[data-theme=dark]").waitFor();
  [text, background] = (await colors()).map(brightness);
  assert.ok(text > 170 && background < 80, `dark: ${await colors()}`);
  await screenshot("dark");

  await click("photos");
  await view.getByText("27.5 MB in 4 files").waitFor();
  assert.deepEqual(await names(), ["2025", job.markup, "cover.png"]);

  await view.getByRole("button", { name: job.markup }).press("Enter");
  await view.getByText("3.0 MB in 1 file").waitFor();
  assert.equal(await view.locator("nav").textContent(), `home / photos / ${job.markup}`);
  assert.equal(await view.locator("nav img").count(), 0);

  await click("home");
  await view.getByText("92.4 MB in 11 files").waitFor();
  await rm(join(job.folder, "music"), { recursive: true });
  await click("music");
  await view.getByRole("status").getByText("no such file").waitFor();
  assert.equal((await names()).length, 6, "an error leaves the chart in place");
});
