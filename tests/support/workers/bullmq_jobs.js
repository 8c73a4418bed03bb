// A BullMQ worker with one job of each kind. The arguments are a valkey.json and, if it is not the default, a prefix.
const assert = require("node:assert");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { FlowProducer, Queue, QueueEvents, Worker } = require("bullmq");
const { Cluster } = require("ioredis");

const fleet = JSON.parse(readFileSync(process.argv[2], "utf8"));
const [ca, cert, key] = [fleet.ca_cert, fleet.client_cert, fleet.client_key].map((path) => readFileSync(path));
const login = { username: fleet.username, password: fleet.password, tls: { ca, cert, key }, maxRetriesPerRequest: null };
const clustered = fleet.mode === "cluster";
const connection = clustered ? new Cluster(fleet.nodes, { redisOptions: login }) : { ...login, ...fleet.primary };
const options = { connection, ...(process.argv[3] && { prefix: process.argv[3] }) };
const name = clustered ? "{mail}" : "mail";

async function work(job) {
  await job.log("started");
  await job.updateProgress(50);
  if (job.name === "broken" || (job.name === "flaky" && !job.attemptsMade)) throw new Error("failed");
  if (job.name === "parent") return Object.values(await job.getChildrenValues());
  return job.data.value;
}

async function main() {
  const queue = new Queue(name, options);
  await queue.setGlobalConcurrency(5);
  const events = new QueueEvents(name, { ...options, lastEventId: "0" });
  const limiter = { max: 1000, duration: 1000 };
  const worker = new Worker(name, work, { ...options, limiter, stalledInterval: 100, metrics: { maxDataPoints: 5 } });
  const outcome = async (kind, how) => (await queue.add(kind, { value: 7 }, how)).waitUntilFinished(events);

  for (const how of [{}, { delay: 100 }, { priority: 2 }, { lifo: true }, { deduplication: { id: "a", ttl: 50 } }]) {
    assert.equal(await outcome("plain", { ...how, removeOnComplete: { age: 60, count: 2 } }), 7);
  }
  assert.equal(await outcome("flaky", { attempts: 2, backoff: 50 }), 7);
  await assert.rejects(outcome("broken"), /failed/);
  const children = [{ name: "plain", queueName: name, data: { value: 7 } }];
  const { job: parent } = await new FlowProducer(options).add({ name: "parent", queueName: name, children });
  assert.deepEqual(await parent.waitUntilFinished(events), [7]);
  await parent.getDependencies({ processed: {}, unprocessed: {} });
  await queue.upsertJobScheduler("often", { every: 100 }, { name: "tick" });
  for (let ticks = 0; ticks < 2; ) ticks += (await once(worker, "completed"))[0].name === "tick";
  assert.equal((await queue.getJobSchedulers()).length, 1);
  await queue.removeJobScheduler("often");

  await queue.pause();
  const [held] = await queue.addBulk([{ name: "plain", data: { value: 8 }, opts: { delay: 60000 } }]);
  await held.changeDelay(50000);
  await held.promote();
  await held.changePriority({ priority: 1 });
  await (await queue.add("plain", {})).remove();
  assert.equal(await held.getState(), "prioritized");
  await queue.resume();
  assert.equal(await held.waitUntilFinished(events), 8);
  assert.deepEqual((await queue.getJobLogs(held.id)).logs, ["started"]);
  await worker.close();

  await queue.retryJobs();
  assert.equal((await queue.getJobCounts()).waiting, 1);
  await queue.getJobs();
  await queue.getMetrics("completed");
  await queue.clean(0, 100);
  await queue.trimEvents(1);
  await queue.drain();
  await queue.obliterate();
  process.exit(0);
}

main();
