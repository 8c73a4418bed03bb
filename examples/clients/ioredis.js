// Count with ioredis, in any topology: node ioredis.js valkey.json [--forever]
const { readFileSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const { Cluster, Redis } = require("ioredis");

const KEY = "app:{example}:ioredis";

function connect(path) {
  const fleet = JSON.parse(readFileSync(path, "utf8"));
  const { username, password } = fleet;
  const tls = {
    ca: readFileSync(fleet.ca_cert),
    cert: readFileSync(fleet.client_cert),
    key: readFileSync(fleet.client_key),
  };
  const options = { username, password, tls };
  if (fleet.mode === "cluster") {
    // Keep the nodes' names: ioredis would dial their addresses, which the certificates may not hold.
    return new Cluster(fleet.nodes, { redisOptions: options, dnsLookup: (name, done) => done(null, name) });
  }
  if (fleet.mode === "sentinel") {
    return new Redis({
      ...options,
      name: fleet.sentinel_name,
      sentinels: fleet.sentinels,
      sentinelUsername: username,
      sentinelPassword: password,
      sentinelTLS: tls,
      enableTLSForSentinelMode: true,
      failoverDetector: true,
    });
  }
  return new Redis({ ...options, ...fleet.primary });
}

async function main() {
  const report = (error) => console.error(error.message);
  const client = connect(process.argv[2]).on("error", report);
  console.log(await client.incr(KEY));
  while (process.argv.includes("--forever")) {
    await sleep(100);
    await client.incr(KEY).then(console.log, report);
  }
  client.disconnect();
}

main();
