"""Drives the reservation services with clients that zeep generates, and prints what it saw as JSON.

usage: services.py URL CA_FILE PROXY OTHER_PROXY START
"""
import http.server
import json
import queue
import sys
import threading
import time
from datetime import datetime, timedelta

import requests
import zeep
from lxml import etree

RSV = "urn:gridgate:reservation:1"
HOUR = timedelta(hours=1)
PATIENCE = 60

url, ca_file, proxy, other_proxy, start = sys.argv[1:]
start = datetime.fromisoformat(start.replace("Z", "+00:00"))


class Keep(zeep.Plugin):
    """Keeps each reply's content, for a check against the schemas, which zeep does not make."""

    bodies = []

    def ingress(self, envelope, http_headers, operation):
        content = envelope.find("{*}Body")[0]
        self.bodies.append(content.find("detail")[0] if content.tag.endswith("}Fault") else content)
        return envelope, http_headers


def connect(credential, service):
    session = requests.Session()
    session.trust_env, session.verify, session.cert = False, ca_file, credential
    client = zeep.Client(f"{url}/wsrf/services/{service}?wsdl", transport=zeep.Transport(session=session), plugins=[Keep()])
    client.set_ns_prefix("rsv", RSV)
    return client


alice, other = connect(proxy, "ReservationFactoryService"), connect(other_proxy, "ReservationCommandService")
factory = alice.bind("ReservationFactoryService")


class Resource:
    """Calls operations at the address of a reference, with its parameter as a header."""

    def __init__(self, reference, client=alice):
        self.reference, address = reference, reference.Address._value_1
        self.service = client.create_service(f"{{{RSV}}}{address.rsplit('/', 1)[1]}Binding", address)
        parameters = reference.ReferenceParameters._value_1
        self.headers = {"ResourceID": parameters[0]} if isinstance(parameters[0], str) else parameters

    def __getattr__(self, operation):
        return lambda *args, **parts: self.service[operation](*args, **parts, _soapheaders=self.headers)

    def leaves(self, *states):
        for _ in range(PATIENCE * 50):
            status = self.getReservationCommandStatus()
            if status.State not in states:
                return status
            time.sleep(0.02)
        raise TimeoutError(status)

    def booking(self):
        found = self.GetResourceProperty("rsv:GridResource")
        return found and {
            "from": (found[0].Start - start) / HOUR, "to": (found[0].End - start) / HOUR,
            "slots": {r.CandidateHosts.HostName[0]: r.TotalCPUCount.Exact[0]._value_1 for r in found[0].Resources},
            "links": {link.Name: link.Bandwidth for link in found[0].Link},
        }


class Consumer(http.server.BaseHTTPRequestHandler):
    told = {}

    def do_POST(self):
        notify = etree.fromstring(self.rfile.read(int(self.headers["Content-Length"])))
        Keep.bodies.append(notify.find(".//{*}Message")[0])
        self.told[self.path].put(notify.findtext(f".//{{{RSV}}}State"))
        self.send_response(202)
        self.end_headers()

    def log_message(self, *_):
        pass


consumers = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Consumer)
threading.Thread(target=consumers.serve_forever, daemon=True).start()


def subscribe(resource):
    path = f"/{len(Consumer.told)}"
    Consumer.told[path] = queue.Queue()
    made = resource.Subscribe(ConsumerReference={"Address": f"http://127.0.0.1:{consumers.server_port}{path}"})
    return Consumer.told[path], Resource(made.SubscriptionReference)


def until(told, state):
    states = [told.get(timeout=PATIENCE)]
    return states if states[0] == state else states + until(told, state)


def slots(count, host=None, **more):
    return {"CandidateHosts": host and {"HostName": [host]}, "TotalCPUCount": {"Exact": [count]}, **more}


def fault(operation, **parts):
    try:
        operation(**parts)
    except zeep.exceptions.Fault as refusal:
        detail = refusal.detail[0]
        return " ".join(filter(None, [etree.QName(detail).localname, detail.findtext("{*}ErrorCode"), refusal.message]))
    return "no fault"


def order(operation, **request):
    command = Resource(operation(**request))
    return command, command.leaves("Initial")


seen, faults = {}, {}
reservation = Resource(factory.create())
changes, subscription = subscribe(reservation)
seen["created"] = [reservation.getReservationStatus().State, reservation.booking()]
window = {"Start": start, "Duration": HOUR}
request = {"Window": window, "Resources": [slots(10, "east"), slots(2)], "Link": [{"From": "east", "To": "west", "Bandwidth": 10**9}]}

for name, wrong in {
    "past": {"Window": {"Start": start - 100 * HOUR, "Duration": HOUR}},
    "short": {"Window": {"Start": start, "End": start + HOUR, "Duration": 2 * HOUR}},
    "link": {"Link": [{"Name": "cable", "Bandwidth": 1}]},
    "slots": {"Resources": [slots(11, "east")]},
    "speed": {"Resources": [slots(1, IndividualCPUSpeed={"Exact": [1e9]})]},
}.items():
    faults[name] = fault(reservation.reserve, **{**request, **wrong})

command, status = order(reservation.reserve, **request)
command.abort()
seen["aborted"] = [status.State, command.leaves("Prepared").State, reservation.getReservationStatus().State]

command, status = order(reservation.reserve, **request)
phases, _ = subscribe(command)
seen["prepared"] = [status.State, status.Action, command.booking(), reservation.booking()]
faults["other's reservation"] = fault(Resource(reservation.reference, other).release)
faults["other's command"] = fault(Resource(command.reference, other).commit)
command.commit()
seen["phases"] = until(phases, "Committed")
seen["reserved"] = [reservation.getReservationStatus().State, reservation.booking()]
seen["available"] = {
    t.Backend or t.Link: [t.Capacity, t.Between, [[(step.From - start) / HOUR, step.Free] for step in t.Step]]
    for t in factory.getAvailableResource(Start=start, End=start + 2 * HOUR)
}

command, status = order(Resource(factory.create()).reserve, Window={"Start": start, "End": start + HOUR}, Resources=[slots(1, "east")])
seen["no room"] = [status.State, status.Code, (status.EarliestStart - start) / HOUR]
faults["no room"] = fault(command.commit)

command, _ = order(reservation.modify, Window={"NotBefore": start - 100 * HOUR})
command.commit()
seen["changes"] = until(changes, "Activated")
seen["renewed"] = subscription.Renew(start).TerminationTime == start
command, _ = order(reservation.release)
seen["before the commit"] = reservation.getReservationStatus().State
command.commit()
seen["changes"] += until(changes, "Released")
subscription.Unsubscribe()
faults["unsubscribed"] = fault(subscription.Unsubscribe)

wsdl = etree.fromstring(alice.transport.load(f"{url}/wsrf/services/ReservationService?wsdl"))
schemas = {schema.get("targetNamespace"): schema for schema in wsdl.iter("{*}schema")}


class Inline(etree.Resolver):
    def resolve(self, location, _, context):
        return self.resolve_string(etree.tostring(schemas[location]), context)


imports = "".join(f'<import namespace="{name}" schemaLocation="{name}"/>' for name in schemas)
for reference in wsdl.iter("{*}import"):
    reference.set("schemaLocation", reference.get("namespace"))
parser = etree.XMLParser(no_network=True)
parser.resolvers.add(Inline())
schema = etree.XMLSchema(etree.fromstring(f'<schema xmlns="http://www.w3.org/2001/XMLSchema">{imports}</schema>', parser))
for body in Keep.bodies:
    schema.assertValid(body)

json.dump({"seen": seen, "faults": faults}, sys.stdout)
