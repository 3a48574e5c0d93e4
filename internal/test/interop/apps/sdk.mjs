// Uses the view of testdata/sdkview in the Inspector.
import assert from "node:assert/strict";
import { withView } from "./inspector.mjs";

await withView("Primes", async (_, view) => {
  const data = view.locator("#data");
  await data.getByText(`{"result":[2,3]}`).waitFor();
  await view.getByRole("button", { name: "More" }).click();
  await data.getByText(`{"result":[5,7]}`).waitFor();

  assert.equal(await view.locator("#markup").textContent(), "<!--<script></script>");
  assert.equal(await data.evaluate((e) => getComputedStyle(e).fontWeight), "700");
  await view.getByRole("img").evaluate((image) => image.decode());
});
