"""One search over some orders, each of which gets its text as that settles."""

from dataclasses import replace

import torch

from ..steering.draft import Draft
from ..steering.search import Search
from .calls import UnreadableCall
from .choosing import Choosing
from .models import Served
from .orders import Cancelled, Ending, Event, Order
from .release import Release


def write(served: Served, orders: list[Order]) -> None:
    """Each order's listener hears an ending or an error. If a batch fails, its orders go on one by one."""
    releases = {}
    for order in orders:
        try:
            releases[order] = Release(order, served)
        except Exception as error:
            order.listen(error)
    for batch in (list(releases), *([order] for order in releases)):
        if left := {order: releases[order] for order in batch if not releases[order].is_over}:
            try:
                _search(served, left)
            except Exception as error:
                if len(batch) == 1:
                    releases[batch[0]].fail(error)


def endings(served: Served, orders: list[Order]) -> list[Ending]:
    """Write the orders in this thread."""
    events: list[list[Event]] = [[] for _ in orders]
    write(served, [replace(order, listen=own.append) for order, own in zip(orders, events, strict=True)])
    for error in (own[-1] for own in events if isinstance(own[-1], Exception)):
        raise error
    return [event for own in events for event in own if isinstance(event, Ending)]


@torch.no_grad()
def _search(served: Served, releases: dict[Order, Release]) -> None:
    orders = list(releases)
    setting = replace(served.setting, room=(lanes := served.lanes(orders)).room)
    search = Search(orders[0].guidance, setting, lanes, Choosing(orders, lanes), served.reader(), is_traced=False)
    drafts: dict[Order, Draft] = {}
    for order, lane in zip(orders, lanes.begin(), strict=True):
        writer = order.guidance.writer(replace(setting, limit=order.limit))
        drafts[order] = search.draft(order.concept, lane, order.guidance, writer)
        drafts[order].follow(0, releases[order].tokens)
    while True:
        for order in (order for order in drafts if order.cancelled.is_set() and not releases[order].is_over):
            releases[order].fail(Cancelled())
        if not (drafts := {order: draft for order, draft in drafts.items() if not releases[order].is_over}):
            return
        search.settle(list(drafts.values()), min(draft.reply.settled for draft in drafts.values()) + 1)
        for order, draft in drafts.items():
            try:
                releases[order].catch_up(draft)
            except UnreadableCall as error:
                releases[order].fail(error)
