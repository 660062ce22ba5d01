// Subscribes to cron.fired and prints a line for each occurrence, until its input ends.

const { EventsClientExtension } = require("@modelcontextprotocol/client/ext/events");
const { connect } = require("./connect.cjs");

const print = (line) => console.log(JSON.stringify(line));

async function main(target, delivery, cursor) {
  const events = new EventsClientExtension();
  const client = await connect("new", target, { extensions: [events] });
  const onGap = () => print({ gap: true });
  const subscription = await events.subscribe({ name: "cron.fired", delivery, cursor, onGap });
  process.stdin.on("end", () => subscription.cancel()).resume();
  print({ delivery: subscription.deliveryMode });
  try {
    for await (const { data } of subscription) print(data);
    print({ cursor: subscription.cursor });
  } catch (error) {
    print({ error: error.kind ?? error.message });
  }
  await client.close();
}

main(...process.argv.slice(2));
