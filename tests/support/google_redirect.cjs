// Preloaded into the real MCP servers, which have no endpoint setting: Google's hosts become the fake
// at FAKE_GOOGLE_URL, and every other connection is refused.
const http = require("node:http");
const https = require("node:https");
const net = require("node:net");

const fake = new URL(process.env.FAKE_GOOGLE_URL);
const GOOGLE = new Set(["www.googleapis.com", "oauth2.googleapis.com"]);

https.request = (first, ...rest) => {
  const url = typeof first === "string" || first instanceof URL ? new URL(first) : undefined;
  const options = (url ? rest.find((argument) => typeof argument === "object") : first) ?? {};
  const host = url?.hostname ?? options.hostname ?? options.host;
  if (!GOOGLE.has(host)) throw new Error(`refused: ${host}`);
  const { method, headers, signal } = options;
  const path = url ? url.pathname + url.search : options.path;
  const callback = rest.find((argument) => typeof argument === "function");
  return http.request({ host: fake.hostname, port: fake.port, path, method, headers, signal }, callback);
};

const connect = net.Socket.prototype.connect;
net.Socket.prototype.connect = function (...args) {
  const { host, port } = Array.isArray(args[0]) ? args[0][0] : args[0];
  if (host !== fake.hostname || String(port) !== fake.port) throw new Error(`refused: ${host}:${port}`);
  return connect.apply(this, args);
};

require("node:module").syncBuiltinESMExports();
