// Runs a WebAssembly program that imports nothing. A panic in it is thrown as an error here.
import { readFile } from "node:fs/promises";

const { instance } = await WebAssembly.instantiate(await readFile(process.argv[2]));
process.exitCode = instance.exports.main(0, 0);
console.log(process.exitCode === 0 ? "The QPs and the SVM have their known answers." : "It failed.");
