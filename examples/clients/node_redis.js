// Count with node-redis, in any topology: node node_redis.js valkey.json [--forever]
const { readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { createClient, createCluster, createSentinel } = require("redis");

const KEY = "app:{example}:node-redis";

function create(path) {
  const fleet = JSON.parse(readFileSync(path, "utf8"));
  const socket = {
    tls: true,
    ca: readFileSync(fleet.ca_cert),
    cert: readFileSync(fleet.client_cert),
    key: readFileSync(fleet.client_key),
  };
  const options = { username: fleet.username ?? undefined, password: fleet.password ?? undefined, socket };
  if (fleet.mode === "cluster") {
    return createCluster({ rootNodes: fleet.nodes.map((node) => ({ socket: node })), defaults: options });
  }
  if (fleet.mode === "sentinel") {
    return createSentinel({
      name: fleet.sentinel_name,
      sentinelRootNodes: fleet.sentinels,
      sentinelClientOptions: options,
      nodeClientOptions: options,
    });
  }
  return createClient({ ...options, socket: { ...socket, ...fleet.primary } });
}

async function main() {
  const report = (error) => console.error(error.message);
  const client = create(process.argv[2]).on("error", report);
  await client.connect();
  console.log(await client.incr(KEY));
  while (process.argv.includes("--forever")) {
    await sleep(100);
    await client.incr(KEY).then(console.log, report);
  }
  await client.close();
}

main();
