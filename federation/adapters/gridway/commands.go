package gridway

import (
	"bytes"
	"context"
	"encoding/xml"
	"fmt"
	"path/filepath"
	"regexp"

	"golang.org/x/net/html/charset"

	"gridgate/federation"
	"gridgate/internal/runas"
)

// complaint is a command's own word that it has failed.
type complaint struct{ command, text string }

func (c *complaint) Error() string { return c.command + ": " + c.text }

// execute runs a command as the task's account, or as the gateway's own if task is nil.
func execute(ctx context.Context, task *federation.Task, command runas.Command) (runas.Output, error) {
	if task == nil {
		return runas.RunOwn(ctx, command)
	}
	return task.Account.Run(ctx, command)
}

func (b *Backend) run(ctx context.Context, task *federation.Task, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, b.options.Timeout)
	defer cancel()
	output, err := b.execute(ctx, task, runas.Command{
		Path: filepath.Join(b.options.Location, "bin", args[0]), Args: args, Env: append([]string{"GW_LOCATION=" + b.options.Location}, b.options.Env...),
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", args[0], err)
	case output.ExitCode < 0:
		return nil, fmt.Errorf("%s was ended by a signal", args[0])
	case output.ExitCode != 0:
		return nil, &complaint{args[0], fmt.Sprintf("%.500s", bytes.Join(bytes.Fields(append(output.Stderr, output.Stdout...)), []byte(" ")))}
	}
	return output.Stdout, nil
}

// listing is what gwps or gwhost prints.
type listing struct {
	Jobs []entry `xml:"gwps>JOB"`
	// Hosts is empty in the first moments of a gwd.
	Hosts []struct {
		Total int `xml:"NODECOUNT"`
		Free  int `xml:"FREENODECOUNT"`
	} `xml:"gwhost>HOST"`
}

type entry struct {
	ID    string `xml:"JOB_ID,attr"`
	Name  string `xml:"NAME"`
	User  string `xml:"USER"`
	Slots int    `xml:"NP"`
	// State is the dispatcher's, and Remote the site's.
	State  string `xml:"JOB_STATE"`
	Remote string `xml:"EM_STATE"`
}

func (b *Backend) list(ctx context.Context, command string) (l listing, err error) {
	text, err := b.run(ctx, nil, command, "-x")
	if err != nil {
		return l, fmt.Errorf("%w: check gw_location, and that gwd runs", err)
	}
	// GridWay escapes nothing, and one job's odd name must not hide the others.
	decoder := xml.NewDecoder(bytes.NewReader(oddText.ReplaceAllFunc(text, withoutMarkup)))
	decoder.CharsetReader, decoder.Strict = charset.NewReaderLabel, false
	if err := decoder.Decode(&l); err != nil {
		return l, fmt.Errorf("what %s prints cannot be read: %w", command, err)
	}
	return l, nil
}

var (
	oddText = regexp.MustCompile(`(?m)^ *<NAME>.*</NAME>$`)
	ourName = regexp.MustCompile(`^ *<NAME>\w*</NAME>$`)
)

func withoutMarkup(line []byte) []byte {
	if ourName.Match(line) {
		return line
	}
	return nil
}
