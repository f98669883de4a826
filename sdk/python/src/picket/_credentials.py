from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from ._secret import Secret


@dataclass(frozen=True)
class Credential:
    """Stands for a grant at a Kubernetes target until `expires_at`. `ca_data` is PEM in base64."""

    target: str
    kind: str
    server: str
    token: Secret
    expires_at: datetime
    resources: tuple[str, ...]
    ca_data: str | None
    server_name: str | None
    namespace: str | None

    def kubeconfig(self) -> dict[str, Any]:
        """Return a kubeconfig, as `new_client_from_config_dict` takes it. It holds the token."""
        name = self.target
        cluster = {
            "server": self.server,
            "certificate-authority-data": self.ca_data,
            "tls-server-name": self.server_name,
        }
        context = {"cluster": name, "user": name, "namespace": self.namespace}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": {k: v for k, v in cluster.items() if v}}],
            "users": [{"name": name, "user": {"token": self.token.reveal()}}],
            "contexts": [{"name": name, "context": {k: v for k, v in context.items() if v}}],
        }

    @classmethod
    def _parse(cls, given: Mapping[str, Any]) -> Self:
        return cls(
            target=given["target"],
            kind=given["kind"],
            server=given["server"],
            token=Secret(given["token"]),
            expires_at=datetime.fromisoformat(given["expires_at"]),
            resources=tuple(given.get("resources", ())),
            ca_data=given.get("ca_data"),
            server_name=given.get("server_name"),
            namespace=given.get("namespace"),
        )
