import { Secret } from "./secret.js";

export interface CredentialFields {
  target: string;
  kind: string;
  server: string;
  token: string;
  expires_at: string;
  resources?: string[];
  ca_data?: string;
  server_name?: string;
  namespace?: string;
}

/** Stands for a grant at a Kubernetes target until `expiresAt`. */
export class Credential {
  readonly target: string;
  readonly kind: string;
  readonly server: string;
  readonly token: Secret;
  readonly expiresAt: Date;
  /** The protected objects that the grant covers. */
  readonly resources: readonly string[];
  /** PEM in base64. */
  readonly caData: string | undefined;
  readonly serverName: string | undefined;
  readonly namespace: string | undefined;

  /** @internal */
  constructor(fields: CredentialFields) {
    this.target = fields.target;
    this.kind = fields.kind;
    this.server = fields.server;
    this.token = new Secret(fields.token);
    this.expiresAt = new Date(fields.expires_at);
    this.resources = fields.resources ?? [];
    this.caData = fields.ca_data;
    this.serverName = fields.server_name;
    this.namespace = fields.namespace;
  }

  /** Returns a kubeconfig, as `KubeConfig.loadFromString` takes it. It holds the token. */
  kubeconfig(): string {
    const { target: name, server, namespace } = this;
    const tls = { "certificate-authority-data": this.caData, "tls-server-name": this.serverName };
    return JSON.stringify({
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      clusters: [{ name, cluster: { server, ...tls } }],
      users: [{ name, user: { token: this.token.reveal() } }],
      contexts: [{ name, context: { cluster: name, user: name, namespace } }],
    });
  }
}
