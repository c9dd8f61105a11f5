package api

import (
	_ "embed"
	"encoding/json"
	"net/http"
	"sync"

	"go.yaml.in/yaml/v3"

	"gridgate/internal/httpjson"
)

//go:embed openapi.yaml
var documentYAML []byte

// documentJSON has the YAML's anchors spelt out, which not every generator of clients can read.
var documentJSON = sync.OnceValue(func() json.RawMessage {
	var document map[string]any
	if err := yaml.Unmarshal(documentYAML, &document); err != nil {
		panic(err)
	}
	text, err := json.Marshal(document)
	if err != nil {
		panic(err)
	}
	return text
})

func serveDocument(w http.ResponseWriter, _ *http.Request) {
	httpjson.Reply(w, http.StatusOK, documentJSON())
}
