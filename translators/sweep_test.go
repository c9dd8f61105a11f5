package translators_test

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"gridgate/federation/job"
	"gridgate/internal/testenv"
	"gridgate/translators"
)

func sweepDocument(sweeps ...string) string {
	return `<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl" xmlns:p="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"
		xmlns:s="http://schemas.ogf.org/jsdl/2009/03/sweep" xmlns:f="http://schemas.ogf.org/jsdl/2009/03/sweep/functions"><JobDescription>
		<Application><p:POSIXApplication><p:Executable> run </p:Executable><p:Argument>a</p:Argument><p:Argument>é-00-${SWEEP_1}</p:Argument>
		<p:Environment name="N">n</p:Environment><p:WallTimeLimit>5</p:WallTimeLimit></p:POSIXApplication></Application>
		<DataStaging><FileName>run</FileName><CreationFlag>overwrite</CreationFlag><Source><URI>ftp://u:pw@h/run</URI></Source></DataStaging>
		</JobDescription>` + strings.Join(sweeps, "") + `</JobDefinition>`
}

func sweepOf(parts ...string) string { return "<s:Sweep>" + strings.Join(parts, "") + "</s:Sweep>" }

func assign(function string, matches ...string) (text string) {
	for _, match := range matches {
		text += `<s:DocumentNode><s:NamespaceBinding prefix="x" ns="http://schemas.ggf.org/jsdl/2005/11/jsdl-posix"/>
			<s:NamespaceBinding prefix="j" ns="http://schemas.ggf.org/jsdl/2005/11/jsdl"/><s:Match> ` + match + ` </s:Match></s:DocumentNode>`
	}
	return "<s:Assignment>" + text + function + "</s:Assignment>"
}

func values(texts ...string) string {
	return "<f:Values><f:Value>" + strings.Join(texts, "</f:Value><f:Value>") + "</f:Value></f:Values>"
}

func loop(kind, start, end, step string, exceptions ...string) string {
	text := fmt.Sprintf(`<f:Loop%s start=%q end=%q step=%q>`, kind, start, end, step)
	for _, exception := range exceptions {
		text += "<f:Exception>" + exception + "</f:Exception>"
	}
	return text + "</f:Loop" + kind + ">"
}

func membersOf(spec job.Spec) (members []job.Spec) {
	for index := range spec.Sweep.Size() {
		members = append(members, spec.Member(index))
	}
	return members
}

// throughJSDL checks that a sweep has the same members once it is written and read.
func throughJSDL(t *testing.T, spec job.Spec) (text []byte) {
	t.Helper()
	text, _, err := translators.Write(translators.JSDL, []job.Spec{spec})
	testenv.Check(t, err)
	testenv.WantEqual(t, membersOf(readOne(t, string(text))), membersOf(spec))
	return text
}

const firstArgument, secondArgument = "//x:Argument[1]", "//x:Argument[2]"

func TestASweepGivesItsMembersInOrder(t *testing.T) {
	const rest = "|é-00-${SWEEP_1}"
	for name, test := range map[string]struct{ sweeps, want string }{
		"values":          {sweepOf(assign(values("1", " &lt;2 ", ""), firstArgument)), "run|1" + rest + ",run| <2 " + rest + ",run|" + rest},
		"first match":     {sweepOf(assign(values("1"), secondArgument+" | //x:Argument/text()")), "run|1" + rest},
		"integers":        {sweepOf(assign(loop("Integer", "3", "-3", "-2", "1", "0", "1", "99"), firstArgument, secondArgument)), "run|3|3,run|-1|-1,run|-3|-3"},
		"no step":         {sweepOf(assign(loop("Integer", "1", "2", ""), secondArgument)), "run|a|1,run|a|2"},
		"doubles":         {sweepOf(assign(loop("Double", "0", "0.3", "1e-1", "0.20"), secondArgument)), "run|a|0.0,run|a|0.1,run|a|0.3"},
		"substrings":      {sweepOf(assign(values("7"), "substring("+secondArgument+", 3, 2)"), assign(values("z"), "fn:substring("+secondArgument+",6)")), "run|a|é-7-z"},
		"trimmed or not":  {sweepOf(assign(values(" b "), "//x:Executable", secondArgument)), "b|a| b "},
		"nested siblings": {sweepOf(assign(values("p", "q"), "//x:Executable"), sweepOf(assign(values("1"), secondArgument)), sweepOf(assign(values("2"), firstArgument), assign(values("3"), secondArgument))), "p|a|1,p|2|3,q|a|1,q|2|3"},
		"siblings":        {sweepOf(assign(values("p"), "//x:Executable")) + sweepOf(assign(values("1"), secondArgument)), "p|a" + rest + ",run|a|1"},
	} {
		t.Run(name, func(t *testing.T) {
			spec := readOne(t, sweepDocument(test.sweeps))
			var got []string
			for _, member := range membersOf(spec) {
				got = append(got, member.Executable+"|"+strings.Join(member.Arguments, "|"))
			}
			testenv.WantEqual(t, strings.Join(got, ","), test.want)
			throughJSDL(t, spec)
		})
	}
}

func TestABadSweepIsRefusedByName(t *testing.T) {
	one := values("1")
	for words, sweep := range map[string]string{
		"matches nothing":                 assign(one, "//x:Argument[3]"),
		"not valid XPath":                 assign(one, "//p:Argument"),
		"neither a path nor substring":    assign(one, "count(//*)"),
		"starts outside the 1 characters": assign(one, "substring("+firstArgument+", 3)"),
		"WallTimeLimit is matched":        assign(one, "//x:WallTimeLimit"),
		"Environment has an attribute":    assign(one, "//@name"),
		"FileSweep in Assignment is not":  `<s:Assignment><FileSweep/>` + one + `</s:Assignment>`,
		"have 1 and 2 values":             assign(one, firstArgument) + assign(values("1", "2"), secondArgument),
		"already sets":                    assign(one, firstArgument) + sweepOf(assign(one, firstArgument)),
		"overlap":                         assign(one, secondArgument, "substring("+secondArgument+", 2, 1)"),
		"more often than the limit":       assign(one, firstArgument) + strings.Repeat(sweepOf(assign(one, secondArgument)), 1000),
		"limit of 5000000 steps":          assign(one, strings.Repeat("//*[count(", 9)+"//*"+strings.Repeat(")>0]", 9)),
		"has no Assignment":               "",
		"needs a DocumentNode":            assign(one),
		"has no Value":                    assign("<f:Values/>", firstArgument),
		"a step other than 0":             assign(loop("Integer", "1", "2", "0"), firstArgument),
		"has no values":                   assign(loop("Integer", "2", "1", "1"), firstArgument),
		"a whole number for end":          assign(loop("Integer", "1", "2.5", "1"), firstArgument),
		`for step, and has "0,5"`:         assign(loop("Double", "1", "2", "0,5"), firstArgument),
		"more than 18 digits":             assign(loop("Double", "0", "1e99", "1"), firstArgument),
		"could not be kept secret":        assign(values("ftp://a:b@h/f"), "//j:URI"),
		"login that a Sweep changes":      assign(one, "substring(//j:URI, 9, 2)"),
		"limit of 16777216 bytes":         assign(values(strings.Repeat("x", 6<<20)), firstArgument, secondArgument, "//x:Environment"),
	} {
		wantRefusal(t, sweepDocument(sweepOf(sweep)), words)
	}
}

func TestAWrittenSweepKeepsAwkwardTextsAndIsValid(t *testing.T) {
	awkward := append(testenv.AwkwardTexts(), "\x01%41", "${A}")
	spec := job.Spec{Name: "job ${A} of ${AB}", Executable: "${A}", Arguments: []string{"${A}${A}", "%${AB}"}, Stdout: job.HomeDir + "/${AB}.out", Sweep: &job.Sweep{
		Loops: []job.Loop{{Series: []job.Series{{Words: []string{"${A}"}, Values: awkward}}, Within: []job.Loop{
			{Series: []job.Series{{Words: []string{"${AB}"}, Start: -5, Step: 5, Decimals: 2, Count: 2, Skipped: []int64{1, 7}}}},
			{Series: []job.Series{{Words: []string{"${UNUSED}"}, Step: 1, Count: 2}}},
		}}},
		Defaults: map[string]string{"${AB}": "none"},
	}}
	throughJSDL(t, spec)
	spec.Sweep.Loops[0].Series[0].Values = []string{"plain"}
	check := exec.Command(testenv.Program(t, "xmllint", "libxml2-utils"), "--nonet", "--noout", "--schema", testenv.Shared(t, "data/schemas/ogf/all.xsd"), "-")
	check.Stdin = strings.NewReader(string(throughJSDL(t, spec)))
	if output, err := check.CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, output)
	}
}

func TestNoLanguageDropsASweep(t *testing.T) {
	spec := readOne(t, sweepDocument(sweepOf(assign(values("1", "2"), firstArgument))))
	for _, language := range []translators.Language{translators.RSL, translators.XRSL, translators.ADL, translators.JDD, translators.JSON} {
		text, warnings, err := translators.Write(language, []job.Spec{spec})
		testenv.Check(t, err)
		jobs := testenv.Must(translators.Read(text, translators.RSLOptions{})).Specs
		if len(jobs) != 2 || jobs[1].Arguments[0] != "2" || language != translators.JSON && !strings.Contains(warnings[0], "2 separate jobs") {
			t.Errorf("%s warns %q of:\n%s", language, warnings, text)
		}
	}
	_, _, err := translators.Write(translators.GridWay, []job.Spec{spec})
	testenv.WantError(t, err, "cannot say a sweep")
	_, _, err = translators.Write(translators.JSON, []job.Spec{readOne(t, sweepDocument(sweepOf(assign(loop("Integer", "1", "1000000000", "1"), firstArgument))))})
	testenv.WantError(t, err, "has 1000000000 members")
}

func TestOnlyTheFirstOfUNICOREsInputsIsSwept(t *testing.T) {
	var urls []string
	for _, member := range membersOf(readOne(t, string(testenv.Must(os.ReadFile(testenv.Shared(t, "data/jsdl/unicore-sweep-stage-ins.jsdl")))))) {
		urls = append(urls, member.StageIn[0].URL, member.StageIn[1].URL)
	}
	testenv.WantEqual(t, urls, []string{"test://foo1", "test://foo3", "test://foo2", "test://foo3"})
}

func TestATemplateBecomesAnArray(t *testing.T) {
	read := func(text string) (translators.Description, error) {
		return translators.ReadArray([]byte("EXECUTABLE = /bin/echo\n"+text), translators.RSLOptions{Unique: "_u"}, translators.Array{Tasks: 3, Start: 10, Step: -4})
	}
	spec := testenv.Must(read("ARGUMENTS = ${TASK_ID} ${TOTAL_TASKS} ${PARAM} ${MAX_PARAM} ${ARRAY_ID}\nSTDERR_FILE = /tmp/e.${PARAM}\n" +
		"JOB_DEPENDENCIES = a-1 b-2\nPRIORITY = 5\nDEADLINE = 1:02:03")).Specs[0]
	second := spec.Member(1)
	testenv.WantEqual(t, second.Arguments, []string{"1", "3", "6", "2", "u"})
	testenv.WantEqual(t, []string{second.StageOut[0].URL, second.StageOut[1].URL}, []string{"stdout.u-1", "file:///tmp/e.6"})
	testenv.WantEqual(t, spec.Wishes, job.Wishes{After: []job.ID{"a-1", "b-2"}, Priority: 5, Within: 86400 + 2*3600 + 3*60})
	throughJSDL(t, spec)
	_, err := read("NP = ${PARAM}")
	testenv.WantError(t, err, "NP has ${PARAM}, and must be the same for every task")
}
