// Runs Tenon's bridge against the official SDK's host side, which checks each message
// against the extension's schema. It covers what the Inspector never sends.
import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { AppBridge } from "@modelcontextprotocol/ext-apps/app-bridge";
import { launch } from "../harness/chromium.mjs";

const job = JSON.parse(process.argv[2]);
const browser = await launch(job.chromium);
try {
  const page = await browser.newPage();
  const transport = {
    async start() {},
    async close() {},
    send: (message) => page.evaluate((m) => frames[0].postMessage(m, "*"), message),
  };
  await page.exposeFunction("toHost", (message) => transport.onmessage(message));

  const host = new AppBridge(null, { name: "host", version: "1" }, { serverTools: {}, openLinks: {} }, {
    hostContext: { theme: "dark", locale: "de", styles: { variables: { "--font-sans": "serif" }, css: { fonts: "p{font-size:33px}" } } },
  });
  const errors = [], asked = [];
  host.onerror = (error) => errors.push(error);
  host.onopenlink = host.onmessage = host.onupdatemodelcontext = async (params) => (asked.push(params), {});
  host.onrequestdisplaymode = async ({ mode }) => ({ mode });
  host.oncalltool = async ({ name, arguments: args }) => {
    if (name === "refused") throw new Error("not allowed");
    return { content: [{ type: "text", text: name }], structuredContent: args, isError: name === "fails" };
  };
  const event = (name, matches = () => true) => new Promise((resolve) => host.addEventListener(name, (e) => matches(e) && resolve()));
  const resizedTo = (height) => event("sizechange", (size) => size.height === height);
  const started = Promise.all([event("initialized"), resizedTo(316)]);
  await host.connect(transport);

  await page.evaluate((srcdoc) => {
    addEventListener("message", (e) => toHost(e.data));
    document.body.append(Object.assign(document.createElement("iframe"), { sandbox: "allow-scripts", srcdoc }));
  }, await readFile(job.page, "utf8"));
  await started;
  const view = page.frames()[1];
  const heard = (topic) => view.evaluate((t) => new Promise((resolve) => tenon[t](resolve)), topic);
  const theme = () => view.evaluate(() => {
    const root = getComputedStyle(document.documentElement);
    return [root.colorScheme, root.getPropertyValue("--font-sans"), getComputedStyle(box).fontSize];
  });
  assert.deepEqual(host.getAppCapabilities().availableDisplayModes, ["inline", "fullscreen"]);
  assert.deepEqual(await theme(), ["dark", "serif", "33px"]);

  // Each of these listeners comes after its message.
  await host.sendToolInput({ arguments: { a: 1 } });
  const content = [{ type: "text", text: "one" }, { type: "image", data: "", mimeType: "image/png" }, { type: "text", text: "two" }];
  await host.sendToolResult({ content, structuredContent: { b: 2 }, _meta: { c: 3 } });
  await host.sendToolCancelled({ reason: "stopped" });
  await host.sendHostContextChange({ theme: "light", styles: { variables: {} } });
  assert.deepEqual(await host.request({ method: "ping" }), {});
  assert.deepEqual(await heard("onInput"), { a: 1 });
  assert.equal(await heard("onCancel"), "stopped");
  assert.equal((await heard("onContext")).locale, "de", "a change keeps the rest of the context");
  assert.deepEqual(await theme(), ["light", "", "33px"]);

  // Only the host is believed.
  await view.evaluate(() => new Promise((resolve) => {
    addEventListener("message", () => resolve());
    postMessage({ jsonrpc: "2.0", method: "ui/notifications/tool-result", params: { content: [] } }, "*");
  }));
  assert.deepEqual(await heard("onResult"), { data: { b: 2 }, text: "one\ntwo", isError: false, content, meta: { c: 3 } });

  assert.deepEqual((await view.evaluate(() => early)).data, { n: 1 }, "a call waits for the handshake");
  assert.equal((await view.evaluate(() => tenon.callTool("fails"))).isError, true);
  await assert.rejects(view.evaluate(() => tenon.callTool("refused")), /not allowed/);
  await assert.rejects(host.request({ method: "tools/list", params: {} }), { code: -32601 });
  assert.deepEqual(await view.evaluate(() => tenon.request("ui/request-display-mode", { mode: "fullscreen" })), { mode: "fullscreen" });

  for (const height of [500, 40]) {
    const resized = resizedTo(height + 16);
    await view.evaluate((h) => (box.style.height = `${h}px`), height);
    await resized;
  }

  await view.evaluate(async () => {
    await tenon.openLink("https://example.com/");
    await tenon.sendMessage("hello");
    tenon.onTeardown(() => tenon.setModelContext("saved"));
  });
  await host.teardownResource({});
  assert.deepEqual(asked, [
    { url: "https://example.com/" },
    { role: "user", content: [{ type: "text", text: "hello" }] },
    { content: [{ type: "text", text: "saved" }] },
  ]);
  assert.deepEqual(errors, []);
} finally {
  await browser.close();
}
