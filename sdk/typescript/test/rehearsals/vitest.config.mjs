// These tests need a database of their own, so the other suites' pattern of names leaves them out.
export default { test: { include: ["test/rehearsals/*.check.ts"] } };
