package arc

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/beevik/etree"

	"gridgate/arc/adl"
	"gridgate/certs"
	"gridgate/federation/job"
	"gridgate/internal/files"
	"gridgate/soap"
	"gridgate/translators"
)

const propfind = "PROPFIND"

var dav = soap.Namespace{Prefix: "d", URI: "DAV:"}

// jobPart serves ID/session/PATH and ID/diagnose/NAME.
func (h *handler) jobPart(c *call) error {
	id, rest, _ := strings.Cut(c.rest, "/")
	part, name, _ := strings.Cut(strings.TrimLeft(rest, "/"), "/")
	right := certs.Modify
	if c.reads() || c.request.Method == propfind {
		right = certs.Read
	}
	j, err := h.job(c, right, job.ID(id))
	switch method := c.request.Method; {
	case err != nil:
		return err
	case part == "diagnose" && c.reads():
		return h.diagnose(c, j, strings.Trim(name, "/"))
	case part != "session":
		return refusef(http.StatusNotFound, "a job has session/PATH, and diagnose/NAME to read")
	case !c.reads() && method != http.MethodPut && method != http.MethodDelete && method != propfind:
		return c.wrongMethod(http.MethodGet, http.MethodHead, http.MethodPut, http.MethodDelete, propfind)
	}
	// arcsub sends this with every upload, also with one that it tries again.
	c.request.Header.Del("If-None-Match")
	dialect := files.Dialect{Stored: http.StatusOK, List: c.listing}
	if c.request.Method == propfind {
		dialect.List, dialect.Describe = c.describeFolder, c.describeFile
	}
	h.Files.ServeAs(c.ResponseWriter, c.request, c.who, j.ID, name, dialect)
	return nil
}

func (c *call) listing(entries []files.Entry) error {
	root := etree.NewElement("list")
	for _, entry := range entries {
		if entry.Dir {
			addText(root, "dir", entry.Name)
		} else if !entry.Special {
			addText(root, "file", entry.Name).CreateAttr("size", fmt.Sprint(entry.Size))
		}
	}
	return c.reply(http.StatusOK, root)
}

// addResource leaves its href as it is, since arcget would encode it a second time.
func addResource(root *etree.Element, href string, entry files.Entry) {
	response := dav.Add(root, "response")
	if entry.Dir {
		href += "/"
	}
	dav.AddText(response, "href", href)
	status := dav.Add(response, "propstat")
	properties := dav.Add(status, "prop")
	if kind := dav.Add(properties, "resourcetype"); entry.Dir {
		dav.Add(kind, "collection")
	} else {
		dav.AddText(properties, "getcontentlength", fmt.Sprint(entry.Size))
	}
	dav.AddText(status, "status", "HTTP/1.1 200 OK")
}

func (c *call) describeFile(entry files.Entry) error {
	root := dav.New("multistatus")
	addResource(root, c.request.URL.Path, entry)
	return c.send(http.StatusOK, "application/xml", soap.Marshal(root))
}

func (c *call) describeFolder(entries []files.Entry) error {
	root, folder := dav.New("multistatus"), strings.TrimRight(c.request.URL.Path, "/")
	addResource(root, folder, files.Entry{Dir: true})
	for _, entry := range entries {
		if !entry.Special && c.request.Header.Get("Depth") != "0" {
			addResource(root, folder+"/"+entry.Name, entry)
		}
	}
	return c.send(http.StatusOK, "application/xml", soap.Marshal(root))
}

// diagnose writes A-REX's control files from the job's record.
func (h *handler) diagnose(c *call, j *job.Job, name string) error {
	var text strings.Builder
	spec := j.Spec.Expand(job.Readable)
	listFiles := func(transfers []job.Transfer) {
		for _, t := range transfers {
			address, _, _ := strings.Cut(t.URL, "?") // a query may hold a token
			fmt.Fprintln(&text, strings.TrimSpace("/"+t.Path+" "+address))
		}
	}
	switch name {
	case "errors", "statistics":
		writeLog(&text, j)
	case "status":
		text.WriteString(stateOf(j))
	case "failed":
		if errorOf(j) == "" {
			return refusef(http.StatusNotFound, "the job has not failed")
		}
		fmt.Fprintln(&text, errorOf(j))
	case "description":
		description, _ := translators.ToARC(&j.Spec) // what ADL cannot say is left out
		text.Write(soap.Marshal(adl.Write(description)))
	case "xml":
		text.Write(soap.Marshal(h.activity(c.request.Context(), j)))
	case "diag", "local":
		for field := range h.activity(c.request.Context(), j).ChildElementsSeq() {
			fmt.Fprintf(&text, "%s=%s\n", strings.ToLower(field.Tag), strings.ReplaceAll(field.Text(), "\n", " "))
		}
	case "input":
		listFiles(spec.StageIn)
	case "output":
		listFiles(spec.StageOut)
	case "comment", "acl", "input_status", "output_status": // the gateway has nothing to put in these
	default:
		return refusef(http.StatusNotFound, "there is no diagnostic %.40q", name)
	}
	return c.send(http.StatusOK, "text/plain; charset=utf-8", []byte(text.String()))
}

func writeLog(text *strings.Builder, j *job.Job) {
	for _, event := range j.History {
		fmt.Fprintln(text, stamp(event.Time), event.State)
	}
	for _, move := range j.Summary().Moves {
		fmt.Fprintf(text, "left %s: %s\n", move.Backend, move.Reason)
	}
	if reason := cmp.Or(errorOf(j), j.Summary().Reason); reason != "" {
		fmt.Fprintln(text, reason)
	}
}
