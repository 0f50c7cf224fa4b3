// A delayed job, a job that is retried, and a parent that waits for its children.

import console from "node:console";
import process from "node:process";
import { FlowProducer, Queue, QueueEvents, Worker } from "bullmq";
import { Redis } from "ioredis";

const connection = new Redis(process.env.REDIS_URL, { maxRetriesPerRequest: null });
const handlers = {
  remind: (job) => `${job.data.order}, ${Date.now() - job.timestamp >= 300 ? "not early" : "early"}`,
  charge: (job) => (job.attemptsMade < 2 ? Promise.reject(new Error("declined")) : `attempt ${job.attemptsMade + 1}`),
  price: (job) => job.data.price,
  total: async (job) => Object.values(await job.getChildrenValues()).reduce((sum, price) => sum + price),
};

const queue = new Queue("orders", { connection });
const flows = new FlowProducer({ connection });
const events = new QueueEvents("orders", { connection, lastEventId: "0" });
const worker = new Worker("orders", async (job) => handlers[job.name](job), { connection });
const report = async (job) => console.log(`${job.name}: ${await job.waitUntilFinished(events)}`);

await queue.add("remind", { order: "order:1" }, { delay: 3_600_000 });
await report(await queue.add("remind", { order: "order:2" }, { delay: 300 }));
await report(await queue.add("charge", {}, { attempts: 3, backoff: { type: "fixed", delay: 20 } }));
const children = [2.5, 4].map((price) => ({ name: "price", queueName: "orders", data: { price } }));
await report((await flows.add({ name: "total", queueName: "orders", children })).job);
console.log(JSON.stringify(await queue.getJobCounts("completed", "delayed", "failed")));
console.log(`workers: ${await queue.getWorkersCount()}`);

await Promise.all([worker, events, flows, queue].map((part) => part.close()));
await connection.quit();
