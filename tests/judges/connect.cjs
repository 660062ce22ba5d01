// Connects an official TypeScript client. CommonJS, because `import` ignores NODE_PATH.

const PACKAGES = {
  old: () => ({
    ...require("@modelcontextprotocol/sdk/client/index.js"),
    ...require("@modelcontextprotocol/sdk/client/sse.js"),
    ...require("@modelcontextprotocol/sdk/client/stdio.js"),
    ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
  }),
  new: () => ({
    ...require("@modelcontextprotocol/client"),
    ...require("@modelcontextprotocol/client/stdio"),
  }),
};

function transportFor(sdk, target) {
  if (target.command) return new sdk.StdioClientTransport(target);
  const sse = target.url.endsWith("/sse");
  const Transport = sse ? sdk.SSEClientTransport : sdk.StreamableHTTPClientTransport;
  return new Transport(new URL(target.url), { requestInit: { headers: target.headers } });
}

exports.connect = async (age, target, options = {}) => {
  const sdk = PACKAGES[age]();
  const negotiating = age === "new" ? { versionNegotiation: { mode: "auto" } } : {};
  const client = new sdk.Client({ name: "judge", version: "1" }, { ...negotiating, ...options });
  await client.connect(transportFor(sdk, JSON.parse(target)));
  return client;
};
