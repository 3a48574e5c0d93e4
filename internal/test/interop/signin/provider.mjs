// Usage: node provider.mjs HOST:PORT REDIRECT_URI
// Runs oidc-provider with the client "server", whose secret is "secret". Any name signs
// in, and is in 500 groups. A refresh token works once, and its reuse revokes the grant.
// GET /refreshes counts the refreshes.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider from "oidc-provider";
import MemoryAdapter from "oidc-provider/lib/adapters/memory_adapter.js";

const records = new Map(); // The default store forgets all but 1,000 records.
const issuer = new URL(`http://${process.argv[2]}`);
const groups = Array.from({ length: 500 }, () => randomUUID());
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer.origin, {
  adapter: (model) => new MemoryAdapter(model, records),
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  clients: [
    { client_id: "server", client_secret: "secret", redirect_uris: [process.argv[3]], grant_types: ["authorization_code", "refresh_token"] },
  ],
  scopes: ["openid", "offline_access"],
  claims: { email: ["email", "email_verified"], profile: ["groups"] },
  conformIdTokenClaims: false, // The ID token has the groups too.
  findAccount: (_ctx, sub) => ({ accountId: sub, claims: () => ({ sub, email: `${sub}@example.com`, email_verified: true, groups }) }),
  rotateRefreshToken: true,
});
let refreshes = 0;
provider.on("grant.success", (ctx) => void (refreshes += ctx.oidc.params.grant_type === "refresh_token"));
provider.use((ctx, next) => (ctx.path === "/refreshes" ? void (ctx.body = `${refreshes}`) : next()));
provider.listen(Number(issuer.port), issuer.hostname);
