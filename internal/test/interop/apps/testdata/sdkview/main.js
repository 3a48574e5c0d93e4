import { App } from "@modelcontextprotocol/ext-apps";
import "./style.css";

const show = (result) => (document.getElementById("data").textContent = JSON.stringify(result.structuredContent));
document.getElementById("markup").textContent = "<!--<script></script>";

const app = new App({ name: "primes", version: "1.0.0" });
app.ontoolresult = show;
document.querySelector("button").onclick = async () => show(await app.callServerTool({ name: "more_primes", arguments: {} }));
await app.connect();
