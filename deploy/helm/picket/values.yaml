# docs/helm.md explains these.

# Build the image with deploy/Dockerfile, and push it to a registry of your own.
image: ""
imagePullSecrets: []

# volume: one server, with its ledger on a volume. postgres: two servers on one PostgreSQL ledger.
ledger: volume
volume:
  size: 10Gi
  storageClassName: ""

# A Secret that you make, with the keys witness-url, first-token, and for the ledger postgres ledger-url.
secret: ""
# Creates the ledger if neither it nor a witness exists. Turn it off afterwards, and first-token can go.
init: true

# A Secret of the type kubernetes.io/tls. The server reads it again when it changes.
tlsSecret: ""
# Plain HTTP instead, for a service mesh that encrypts the traffic itself.
insecureHTTP: false

# The contents of the file that maps client certificates and OIDC tokens to roles.
identities: {}

# Further flags of picket serve.
args: []
# Variables and files, for the targets' URLs, the notifications' secrets and traces.
env: []
envFrom: []
volumes: []
volumeMounts: []

# The account as which Picket reaches its own cluster. Without one the pods get no token.
serviceAccountName: ""
resources:
  requests: {cpu: 250m, memory: 256Mi}
podAnnotations: {}
nodeSelector: {}
tolerations: []
priorityClassName: ""
