package manual_test

import (
	"regexp"
	"strings"
	"testing"

	"gridgate/internal/testenv"
)

// quoted matches what a table's row begins with.
var quoted = regexp.MustCompile("(?m)^\\| `([^`]+)` \\|")

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var source strings.Builder
	for _, path := range filesEnding(t, ".go") {
		if !strings.HasSuffix(path, "_test.go") {
			source.WriteString(testenv.ProjectFile(t, path))
		}
	}
	messages := 0
	for table := range strings.SplitSeq(testenv.ProjectFile(t, "docs/troubleshooting.md"), "\n\n") {
		if !strings.HasPrefix(table, "| Message |") {
			continue
		}
		for _, found := range quoted.FindAllStringSubmatch(table, -1) {
			messages++
			if !pattern(found[1]).MatchString(source.String()) {
				t.Errorf("no message says %q", found[1])
			}
		}
	}
	if messages == 0 {
		t.Error("the page has no table of messages")
	}
}

func TestTroubleshootingExplainsEveryErrorCode(t *testing.T) {
	codes := regexp.MustCompile(`\bCode = ("[a-z-]+")`).FindAllStringSubmatch(testenv.ProjectFile(t, "federation/job/error.go"), -1)
	if len(codes) == 0 {
		t.Error("no code was found")
	}
	page := testenv.ProjectFile(t, "docs/troubleshooting.md")
	for _, code := range codes {
		if !strings.Contains(page, strings.ReplaceAll(code[1], `"`, "`")) {
			t.Errorf("the page lacks %s", code[1])
		}
	}
}

// pattern takes … for any text within a line, and a space for any number of them.
func pattern(text string) *regexp.Regexp {
	return regexp.MustCompile(strings.NewReplacer("…", ".*", " ", " +").Replace(regexp.QuoteMeta(text)))
}
