package translators

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gridgate/federation/job"
)

// templateVariables leaves a word for what differs between the tasks of an array.
func templateVariables(unique string, array *Array) map[string]string {
	if array == nil {
		return map[string]string{"${JOB_ID}": unique, "${ARRAY_ID}": "-1", taskWord: "0", "${TOTAL_TASKS}": "1"}
	}
	return map[string]string{
		"${JOB_ID}": unique + "-" + taskWord, "${ARRAY_ID}": unique, taskWord: taskWord, parameterWord: parameterWord,
		"${TOTAL_TASKS}": strconv.FormatInt(array.Tasks, 10), "${MAX_PARAM}": strconv.FormatInt(array.Start+(array.Tasks-1)*array.Step, 10),
	}
}

// sweptKeys lists those whose values may differ between tasks.
var sweptKeys = []string{"NAME", "EXECUTABLE", "ARGUMENTS", "ENVIRONMENT", "INPUT_FILES", "OUTPUT_FILES", "STDIN_FILE", "STDOUT_FILE", "STDERR_FILE"}

func (r *templateReader) substitute(key, variable string) string {
	value, known := r.variables[variable]
	switch {
	case variable == "${ARCH}":
		r.fail(job.Unsupported, key, "has %s, to which only GridWay gives a value: write the value out", variable)
	case !known:
		r.fail(job.Unsupported, key, "has %s, which has a value only in an array: submit it with --array", variable)
	case strings.Contains(value, "${") && !slices.Contains(sweptKeys, key):
		r.fail(job.Unsupported, key, "has %s, and must be the same for every task of an array", variable)
	}
	return value
}

var templateDeadline = regexp.MustCompile(`^(?:(?:(\d{1,4}):)?(\d{1,5}):)?(\d{1,7})$`)

func (r *templateReader) wishes() {
	for _, pair := range [][2]string{{"JOB_DEPENDENCIES", "After"}, {"PRIORITY", "Priority"}, {"RESTART_FILES", "Checkpoints"}, {"RESERVATION", "Reservation"}} {
		if err := new(wishReader).set(&r.spec.Wishes, pair[1], r.plain(pair[0])); err != nil {
			r.fail(job.Invalid, pair[0], "is wrong: %s", wishProblem(pair[1], err))
		}
	}
	text := r.plain("DEADLINE")
	parts := templateDeadline.FindStringSubmatch(text)
	if parts == nil && text != "" {
		r.fail(job.Invalid, "DEADLINE", "is %.40q, and must be [[DAYS:]HOURS:]MINUTES", text)
	}
	for i := 1; i < len(parts); i++ {
		amount, _ := strconv.Atoi(parts[i]) // 0 for a part that is left out
		r.spec.Wishes.Within += job.Seconds(amount * []int{1: 86400, 3600, 60}[i])
	}
}

func (w *templateWriter) wishes(wishes job.Wishes) {
	if minutes := wishes.Within / 60; minutes > 0 && wishes.Within%60 == 0 {
		w.set("DEADLINE", fmt.Sprintf("%02d:%02d:%02d", minutes/1440, minutes/60%24, minutes%60))
		wishes.Within = 0
	}
	for _, wish := range wishes.Texts() {
		if key := map[string]string{"After": "JOB_DEPENDENCIES", "Checkpoints": "RESTART_FILES"}[wish[0]]; key != "" {
			w.set(key, wish[1])
		} else {
			w.unsaid("the wish "+strings.ToLower(wish[0]), true)
		}
	}
}
