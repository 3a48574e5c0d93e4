// Usage: CLIENT_SECRET=... node provider.mjs HOST:PORT
// Runs an authorization server that issues JWTs for any resource. Clients may
// register themselves. Two are built in for the client-credentials grant:
// "service", and "late", whose tokens have already expired.
import { generateKeyPairSync, randomUUID } from "node:crypto";
import Provider from "oidc-provider";

const issuer = new URL(`http://${process.argv[2]}`);
const scopes = ["tickets:read", "tickets:write"];
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });

const provider = new Provider(issuer.origin, {
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  cookies: { keys: [randomUUID()] },
  scopes,
  clients: ["service", "late"].map((client_id) => ({
    client_id,
    client_secret: process.env.CLIENT_SECRET,
    grant_types: ["client_credentials"],
    response_types: [],
    redirect_uris: [],
  })),
  // The SDKs register with the scopes of the first 401, which would bar a step-up.
  extraClientMetadata: { properties: ["scope"], validator: (_ctx, _key, _value, metadata) => void delete metadata.scope },
  features: {
    clientCredentials: { enabled: true },
    registration: { enabled: true },
    resourceIndicators: {
      enabled: true,
      getResourceServerInfo: () => ({ scope: scopes.join(" "), accessTokenFormat: "jwt" }),
    },
  },
  formats: {
    customizers: {
      jwt(_ctx, token, { payload }) {
        if (token.clientId === "late") {
          payload.exp = payload.iat - 1;
          payload.iat -= 600;
        }
      },
    },
  },
});
provider.listen(Number(issuer.port), issuer.hostname);
