// A client of `keepwell serve`, on types that are generated from its OpenAPI document.
//
//   export KEEPWELL_API=<the address that `keepwell serve` prints>
//   npm install && npm start
//
// With authentication, also set KEEPWELL_TOKEN to the user's token.

import createClient from "openapi-fetch";
import type { paths } from "./keepwell.js";

const token = process.env.KEEPWELL_TOKEN;
const api = createClient<paths>({
  baseUrl: process.env.KEEPWELL_API,
  headers: token ? { Authorization: `Bearer ${token}` } : {},
});

function ok<T>({ data, error }: { data?: T; error?: unknown }): T {
  if (data === undefined) throw new Error(JSON.stringify(error));
  return data;
}

const messages = [{ role: "user" as const, content: "I'm allergic to shellfish." }];
ok(await api.POST("/memory/messages", { body: { thread: "t1", messages } }));

const { hits } = ok(await api.POST("/memory/recall", { body: { query: "What can't I eat?" } }));
console.log(`Recalled: ${hits[0].text}`);

for (const value of [3.55, 12]) {
  const body = { text: `Spent ${value} on food`, topic: "Food", value, unit: "EUR" };
  ok(await api.POST("/memory/facts", { body }));
}
const query = { topic: "Food" };
const { totals } = ok(await api.GET("/memory/topics/tally", { params: { query } }));
console.log(`Spent: ${totals[0].total} ${totals[0].unit}`);

// Show a person what would go, and send the list back once they agree.
const listed = ok(await api.POST("/memory/forget", { body: { ids: [hits[0].id], dry_run: true } }));
console.log(Object.values(listed.lines).join("\n"));
const { done } = ok(await api.POST("/memory/forget", { body: { checklist: listed.checklist } }));
console.log(done ? "Forgotten." : "The list has changed.");
