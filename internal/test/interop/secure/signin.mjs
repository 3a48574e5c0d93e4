// Usage: node signin.mjs CLIENT URL
// Knowing only the server's URL, signs in with a TypeScript client as "user-1",
// calls tools, and prints what happened as JSON.
const [kind, target] = process.argv.slice(2);
const entries =
  kind === "sdk"
    ? ["index", "streamableHttp", "auth"].map((name) => `@modelcontextprotocol/sdk/client/${name}.js`)
    : ["@modelcontextprotocol/client"];
const sdk = Object.assign({}, ...(await Promise.all(entries.map((entry) => import(entry)))));

// Nothing is sent to this address: browse stops at the redirect to it.
const redirectUrl = new URL("/callback", target).href;
const seen = { asked: [], progress: [] };

// browse does what a person does in the browser: log in, and consent.
async function browse(url) {
  const cookies = new Map();
  let form;
  for (let step = 0; step < 20; step++) {
    if (url.href.startsWith(redirectUrl)) return url.searchParams;
    const response = await fetch(url, {
      method: form ? "POST" : "GET",
      body: form,
      headers: { cookie: [...cookies.values()].join("; ") },
      redirect: "manual",
    });
    for (const cookie of response.headers.getSetCookie()) cookies.set(cookie.split("=")[0], cookie.split(";")[0]);
    const page = await response.text();
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    form = prompt && new URLSearchParams({ prompt, login: "user-1", password: "any" });
    if (response.headers.has("location")) url = new URL(response.headers.get("location"), url);
    else if (!form) throw new Error(`${url} answered ${response.status}: ${page}`);
  }
  throw new Error("signing in does not end");
}

const saved = {};
const authProvider = {
  redirectUrl,
  clientMetadata: {
    client_name: "signin",
    redirect_uris: [redirectUrl],
    grant_types: ["authorization_code"],
    token_endpoint_auth_method: "none",
  },
  clientInformation: () => saved.client,
  saveClientInformation: (client) => void (saved.client = client),
  tokens: () => saved.tokens,
  saveTokens: (tokens) => void (saved.tokens = tokens),
  codeVerifier: () => saved.verifier,
  saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
  discoveryState: () => saved.discovery,
  saveDiscoveryState: (state) => void (saved.discovery = state),
  async redirectToAuthorization(url) {
    seen.asked.push(url.searchParams.get("scope"));
    saved.callback = await browse(url);
  },
};

let transport;
async function signingIn(action) {
  try {
    return await action();
  } catch (error) {
    const callback = saved.callback;
    if (!callback) throw error;
    if (callback.has("error")) throw new Error(`authorization failed: ${callback}`);
    saved.callback = undefined;
    await transport.finishAuth(kind === "sdk" ? callback.get("code") : callback);
    return await action();
  }
}

const client = await signingIn(async () => {
  const options = kind === "sdk" ? {} : { versionNegotiation: { mode: kind === "client-legacy" ? "legacy" : "auto" } };
  const client = new sdk.Client({ name: "signin", version: "1.0.0" }, options);
  transport = new sdk.StreamableHTTPClientTransport(new URL(target), { authProvider });
  await client.connect(transport);
  return client;
});

async function call(name, options) {
  const result = await (kind === "sdk" ? client.callTool({ name }, undefined, options) : client.callTool({ name }, options));
  return result.content[0].text;
}

seen.read = await call("read");
seen.steps = await call("steps", {
  timeout: 20_000,
  onprogress({ progress }) {
    seen.progress.push(progress);
    void call("next");
  },
});
seen.write = await signingIn(() => call("write"));
console.log(JSON.stringify(seen));
await client.close();
