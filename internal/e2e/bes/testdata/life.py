"""Runs jobs through their life with a client that zeep generates, and prints what it saw as JSON.

usage: life.py WSDL PORT URL CA_FILE WORDS_AS_JSON (PROXY | USER PASSWORD)
"""
import json
import sys

import requests
import zeep
from lxml import etree
from zeep.wsa import WsAddressingPlugin
from zeep.wsse.username import UsernameToken

POSIX = "{http://schemas.ggf.org/jsdl/2005/11/jsdl-posix}"
GG = "{urn:gridgate:1}"

wsdl, port, url, ca_file, words, *credential = sys.argv[1:]
words = json.loads(words)
session = requests.Session()
session.trust_env, session.verify = False, ca_file
options = {}
if len(credential) == 1:
    session.cert = credential[0]
else:
    session.auth = tuple(credential)  # for the files
    options = {"wsse": UsernameToken(*credential), "plugins": [WsAddressingPlugin()]}
client = zeep.Client(wsdl, transport=zeep.Transport(session=session), **options)


def service(name):
    described = client.wsdl.services["BES"].ports[name]
    # The gateway's own WSDL must lead to the gateway.
    address = described.binding_options["address"] if wsdl.startswith(url) else url + "/bes"
    return zeep.proxy.ServiceProxy(client, described.binding, address=address)


factory = service(port)


def create(executable, arguments, variables=(), cpus=1):
    program = etree.Element(POSIX + "POSIXApplication")
    etree.SubElement(program, POSIX + "Executable").text = executable
    for argument in arguments:
        etree.SubElement(program, POSIX + "Argument").text = argument
    etree.SubElement(program, POSIX + "Output").text = "out"
    for number, value in enumerate(variables):
        etree.SubElement(program, POSIX + "Environment", name=f"V{number}").text = value
    description = {"Application": {"_value_1": [program]}, "Resources": {"TotalCPUCount": {"Exact": [{"_value_1": cpus}]}}}
    return factory.CreateActivity(ActivityDocument={"JobDefinition": {"JobDescription": description}}).ActivityIdentifier


def extensions(parent):
    return {e.tag.removeprefix(GG): e for e in parent._value_1 if hasattr(e, "tag")}


def final_status(activity):
    wait = etree.Element(GG + "Wait", seconds="50")
    return factory.GetActivityStatuses(ActivityIdentifier=[activity], _value_1=[wait]).Response[0].ActivityStatus


def fault_of(call):
    try:
        call()
    except zeep.exceptions.Fault as fault:
        return etree.QName(fault.detail[0]).localname
    return None


seen = {}
script = 'printf "%s\\0" "$@" ' + " ".join(f'"${{V{n}?}}"' for n in range(len(words))) + "; exit 3"
printer = create("/bin/sh", ["-c", script, "sh", *words], words)
status = final_status(printer)
seen["outcome"] = [status.state, extensions(status)["ExitCode"].text, extensions(status)["Backend"].text]
job_id = printer.ReferenceParameters._value_1[0].text
seen["output"] = session.get(f"{url}/jobs/{job_id}/files/out").content.decode()
definition = factory.GetActivityDocuments(ActivityIdentifier=[printer]).Response[0].JobDefinition
seen["cpus"] = definition.JobDescription.Resources.TotalCPUCount.Exact[0]._value_1

sleeper = create("/bin/sleep", ["300"])
responses = factory.TerminateActivities(ActivityIdentifier=[sleeper, printer]).Response
seen["terminated"] = [[r.Terminated, r.Fault is not None] for r in responses]
seen["cancelled"] = final_status(sleeper).state

attributes = factory.GetFactoryAttributesDocument().FactoryResourceAttributesDocument
seen["backends"] = [[r.ResourceName, r.CPUCount] for r in attributes.ContainedResource]
seen["total"] = extensions(attributes)["Slots"].get("total")
seen["faults"] = [
    fault_of(lambda: create("/bin/true", [], cpus=23)),
    fault_of(service(port.replace("Factory", "Management")).StopAcceptingNewActivities),
]
print(json.dumps(seen))
