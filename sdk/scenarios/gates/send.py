"""Sends a grant to three servers that repeat what they saw: send.py NAMED SECOND OTHER"""

import asyncio
import sys

import httpx
import pytest

import picket
from picket.gate import send_grant
from picket.gate.requests import Session

named, second, other = sys.argv[1:]


def check(post, grant):
    for url in (named, second, f"{named}?to=/moved"):
        assert post(url).text == grant, url
    for url in (
        other,
        f"{named}?to={other}",
        f"{named}?to={second}",
        f"{other}?to={named}",
        f"{named}?to={other}?to={named}?to=/moved",
    ):
        assert post(url).text == "", url
    with pytest.raises(picket.FencedError, match="receiver_held: An operator said stop"):
        post(f"{named}/held")
    assert post(f"{other}/held").status_code == 403


with picket.own("sent/python", ttl=600) as lease, asyncio.Runner() as runner:
    grant, services = lease.grant.reveal(), (named, second + "/")
    http = send_grant(httpx.Client(follow_redirects=True, timeout=90), lease, *services)
    check(http.post, grant)
    ahttp = send_grant(httpx.AsyncClient(follow_redirects=True, timeout=90), lease, *services)
    check(lambda url: runner.run(ahttp.post(url)), grant)
    check(Session(lease, *services).post, grant)

    with pytest.raises(ValueError, match="already sends"):
        send_grant(http, lease, named)
    for bad in ([], ["billing.internal"], ["https://a/v1"], ["https://me:pw@a"], ["https://*.a"]):
        with pytest.raises(ValueError, match="service"):
            Session(lease, *bad)
