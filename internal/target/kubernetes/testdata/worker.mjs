// One client of the official Node library writes, waits for a renewed token, and writes again.
import * as k8s from "@kubernetes/client-node";

const config = new k8s.KubeConfig();
config.loadFromDefault();
const core = config.makeApiClient(k8s.CoreV1Api);
const authentication = config.makeApiClient(k8s.AuthenticationV1Api);
const { namespace } = config.getContextObject(config.getCurrentContext());

async function tokenID() {
  const review = await authentication.createSelfSubjectReview({ body: {} });
  return review.status.userInfo.extra["authentication.kubernetes.io/credential-id"][0];
}

function write(value) {
  const body = [{ op: "add", path: "/data/node", value }];
  return core.patchNamespacedConfigMap({ name: "limits", namespace, body });
}

await write("first");
const first = await tokenID();
while ((await tokenID()) === first) {
  await new Promise((resolve) => setTimeout(resolve, 500));
}
await write("renewed");
