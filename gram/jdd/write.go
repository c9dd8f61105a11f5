package jdd

import (
	"strconv"

	"github.com/beevik/etree"

	"gridgate/soap"
)

// Write writes one job, or a multiJob of several, as the edition's schema has it.
func (ed *Edition) Write(jobs ...Job) *etree.Element {
	if len(jobs) == 1 {
		return ed.fill(ed.Description.New("job"), &jobs[0])
	}
	root := ed.Description.New("multiJob")
	for i := range jobs {
		ed.fill(ed.Description.Add(root, "job"), &jobs[i])
	}
	return root
}

func (ed *Edition) fill(e *etree.Element, j *Job) *etree.Element {
	if j.Factory.Address != "" {
		ed.WSRF.Write(ed.Description.Add(e, "factoryEndpoint"), j.Factory)
	}
	if j.Credential.Address != "" {
		ed.WSRF.Write(ed.Description.Add(e, "jobCredentialEndpoint"), j.Credential)
		ed.WSRF.Write(ed.Description.Add(e, "stagingCredentialEndpoint"), j.Credential)
	}
	for _, typed := range [][2]string{{"localUserId", j.LocalUserID}, {"holdState", j.HoldState}} {
		if typed[1] != "" {
			ed.Types.AddText(e, typed[0], typed[1])
		}
	}
	for _, s := range j.simples() {
		ed.addSimple(e, j, s)
	}
	ed.addTransfers(e, j, "fileStageIn", j.StageIn)
	ed.addTransfers(e, j, "fileStageOut", j.StageOut)
	if len(j.CleanUp) > 0 {
		request := ed.addRequest(e, j, "fileCleanUp")
		for _, file := range j.CleanUp {
			ed.RFT.AddText(ed.RFT.Add(request, "deletion"), "file", file)
		}
	}
	if len(j.Extensions) > 0 {
		extensions := ed.Description.Add(e, "extensions")
		for _, extension := range j.Extensions {
			extensions.AddChild(soap.Detach(extension))
		}
	}
	return e
}

func (ed *Edition) addSimple(e *etree.Element, j *Job, s simple) {
	var texts []string
	switch {
	case s.name == "environment":
		for _, variable := range j.Environment {
			pair := ed.Description.Add(e, s.name)
			ed.Description.AddText(pair, "name", variable.Name)
			ed.Description.AddText(pair, "value", variable.Value)
		}
	case s.name == "argument":
		texts = j.Arguments
	case s.name == "libraryPath":
		texts = j.LibraryPaths
	case s.text != nil && *s.text != "":
		texts = []string{*s.text}
	case s.number != nil && *s.number != 0:
		texts = []string{strconv.FormatInt(*s.number, 10)}
	}
	for _, text := range texts {
		ed.Description.AddText(e, s.name, text)
	}
}

func (ed *Edition) addRequest(e *etree.Element, j *Job, name string) *etree.Element {
	request := ed.Description.Add(e, name)
	if ed.RFT.Declare(request); j.Credential.Address != "" {
		ed.WSRF.Write(ed.RFT.Add(request, "transferCredentialEndpoint"), j.Credential)
	}
	return request
}

func (ed *Edition) addTransfers(e *etree.Element, j *Job, name string, transfers []Transfer) {
	if len(transfers) == 0 {
		return
	}
	request := ed.addRequest(e, j, name)
	for _, t := range transfers {
		transfer := ed.RFT.Add(request, "transfer")
		ed.RFT.AddText(transfer, "sourceUrl", t.Source)
		ed.RFT.AddText(transfer, "destinationUrl", t.Destination)
	}
}
