"""One client of the official Python library writes, waits for a renewed token, and writes again."""

import time

from kubernetes import client, config

config.load_kube_config()
api = client.ApiClient()
namespace = config.list_kube_config_contexts()[1]["context"]["namespace"]


def token_id():
    review = client.AuthenticationV1Api(api).create_self_subject_review({})
    return review.status.user_info.extra["authentication.kubernetes.io/credential-id"][0]


def write(value):
    body = {"data": {"python": value}}
    client.CoreV1Api(api).patch_namespaced_config_map("limits", namespace, body)


write("first")
first = token_id()
while token_id() == first:
    time.sleep(0.5)
write("renewed")
