// Hears of a timer, claims it and reports. Prints what it saw.

const { connect } = require("./connect.cjs");

async function main(age, target) {
  const client = await connect(age, target);
  const call = async (name, values = {}) =>
    (await client.callTool({ name, arguments: values })).structuredContent;
  const update = Promise.withResolvers();
  client.fallbackNotificationHandler = async ({ method, params }) => {
    if (method === "notifications/resources/updated") update.resolve(params.uri);
  };

  await client.listTools(); // from here on, it holds results to their schemas
  if (age === "new") await client.listen({ resourceSubscriptions: ["cron://inbox"] });
  else await client.subscribeResource({ uri: "cron://inbox" });
  await call("schedule_timer", { prompt: "Tea", after: "1s", durable: true });
  const heard = await update.promise;
  const [event] = (await call("claim_events")).events;
  const { status } = await call("ack_event", { event_id: event.event_id, outcome: "done" });
  const [run] = (await call("list_runs")).runs;
  console.log(JSON.stringify({ heard, status, ran: run.prompt }));
  await client.close();
}

main(...process.argv.slice(2));
