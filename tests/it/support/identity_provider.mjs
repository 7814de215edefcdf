// An OpenID provider on loopback, for `identity_provider.rs`. It prints its URL when it listens.

import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import Provider from "oidc-provider";

/**
 * @typedef {import("node:http").IncomingMessage} Request
 * @typedef {import("node:http").ServerResponse} Response
 * @type {{accounts: Record<string, Record<string, unknown>>, secret: string, thinTokens: boolean}}
 */
const settings = JSON.parse(process.argv[2]);

const LOGIN_PAGE = `<!DOCTYPE html><html lang="en"><title>Identity provider</title><link rel="icon" href="data:,">
<form method="post"><label>Account <input name="login"></label><button>Continue</button></form>`;

const server = createServer().listen(0, "127.0.0.1");
await once(server, "listening");
const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
const issuer = `http://127.0.0.1:${port}`;

/** A native client may come back to any port on loopback, and a test's registry takes a free one. */
const client = {
  application_type: /** @type {const} */ ("native"),
  redirect_uris: ["http://127.0.0.1/sign-in/oidc/callback"],
};

const provider = new Provider(issuer, {
  clients: [
    { ...client, client_id: "mcpdex", client_secret: settings.secret },
    { ...client, client_id: "public", token_endpoint_auth_method: "none" },
  ],
  claims: { openid: ["sub"], profile: ["name"], email: ["email"], groups: ["groups", "roles"] },
  conformIdTokenClaims: settings.thinTokens,
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  findAccount: (_, id) => ({ accountId: id, claims: () => ({ ...settings.accounts[id], sub: id }) }),
});

/**
 * One form that asks for the account. An unknown account is refused.
 * @param {Request} request
 * @param {Response} response
 */
async function interact(request, response) {
  if (request.method === "GET") {
    response.setHeader("content-type", "text/html").end(LOGIN_PAGE);
    return;
  }

  const accountId = new URLSearchParams(await text(request)).get("login") ?? "";
  if (!Object.hasOwn(settings.accounts, accountId)) {
    await provider.interactionFinished(request, response, { error: "access_denied" });
    return;
  }

  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId, clientId: String(params.client_id) });
  grant.addOIDCScope(String(params.scope));
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  await provider.interactionFinished(request, response, result);
}

const answer = provider.callback();
server.on("request", (request, response) => {
  // It remembers nobody, so that one browser can be several people in turn.
  request.headers.cookie = (request.headers.cookie ?? "").replaceAll(/_session[^;]*/g, "");
  return request.url?.startsWith("/interaction/") ? interact(request, response) : answer(request, response);
});
console.log(issuer);
