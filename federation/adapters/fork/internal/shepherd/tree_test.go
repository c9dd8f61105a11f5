package shepherd

import (
	"fmt"
	"os/exec"
	"testing"

	"gridgate/internal/testenv"
)

func TestDescendantsAreFoundWithAndWithoutTheKernelsLists(t *testing.T) {
	shell := exec.CommandContext(t.Context(), "/bin/sh", "-c", "/bin/sh -c 'echo $$; read line'; true")
	input, output := testenv.Must(shell.StdinPipe()), testenv.Must(shell.StdoutPipe())
	testenv.Check(t, shell.Start())
	defer func() { _, _ = input.Close(), shell.Wait() }()
	var grandchild int
	testenv.Must(fmt.Fscan(output, &grandchild))

	testenv.WantEqual(t, descendants(), []int{shell.Process.Pid, grandchild})
	testenv.WantEqual(t, searchedChildren()(shell.Process.Pid), []int{grandchild})
}
