"""Asks for offers with a client that zeep generates, claims the firm one, and prints what it saw as JSON.

usage: offers.py URL CA_FILE PROXY
"""
import json
import sys

import requests
import zeep
from lxml import etree

POSIX = "{http://schemas.ggf.org/jsdl/2005/11/jsdl-posix}"

url, ca_file, proxy = sys.argv[1:]
session = requests.Session()
session.trust_env, session.verify, session.cert = False, ca_file, proxy
client = zeep.Client(url + "/bes?wsdl", transport=zeep.Transport(session=session))


def definition(cpus, **wishes):
    program = etree.Element(POSIX + "POSIXApplication")
    etree.SubElement(program, POSIX + "Executable").text = "/bin/true"
    extensions = []
    for name, text in {"Estimate": "10m", **wishes}.items():
        extensions.append(etree.Element("{urn:gridgate:1}" + name))
        extensions[-1].text = text
    resources = {"TotalCPUCount": {"Exact": [{"_value_1": cpus}]}}
    return {"JobDescription": {"Application": {"_value_1": [program]}, "Resources": resources, "_value_1": extensions}}


def briefly(offer):
    minutes = (offer.finish - offer.start).total_seconds() / 60
    return f"{offer.backend} {minutes:g} {offer.cost} {offer.firm} {offer.Counter and offer.Counter.slots}"


broker = client.bind("BES", "Gridgate")
loose = broker.GetOffers(JobDefinition=definition(4))
firm = broker.GetOffers(JobDefinition=definition(4), firm=True, within=60)
created = client.bind("BES", "Factory").CreateActivity(ActivityDocument={"JobDefinition": definition(4, Ticket=firm[0].Ticket)})
job = created.ActivityIdentifier.ReferenceParameters._value_1[0].text
json.dump({"offers": [briefly(offer) for offer in loose + firm], "id": job}, sys.stdout)
