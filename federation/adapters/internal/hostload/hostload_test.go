package hostload

import (
	"fmt"
	"testing"

	"gridgate/internal/testenv"
)

func stat(pid, parent, own, reaped int) string {
	return fmt.Sprintf("%d (a) b) R %d 0 0 0 0 0 0 0 0 0 %d 0 %d 0 0 0 0 0 %d\n", pid, parent, own, reaped, 1000+pid)
}

func TestOnlyLocalProcessesCount(t *testing.T) {
	const shell, compiler, editor, gateway, shepherd, program = 10, 11, 12, 20, 30, 31
	before := parse("root 20\nroot 30\ncpu 0 0 0 1000\n" + stat(1, 0, 5, 0) + stat(2, 0, 0, 0) + stat(3, 2, 0, 0) +
		stat(shell, 1, 0, 0) + stat(compiler, shell, 500, 0) + stat(gateway, 1, 0, 0) + stat(shepherd, 1, 0, 0) + stat(program, shepherd, 900, 0))
	// The compiler used 100 more and ended, an editor began, and the job ended with its shepherd.
	after := parse("root 20\ncpu 900 0 0 1100\n" + stat(1, 0, 5, 1500) + stat(2, 0, 0, 0) + stat(3, 2, 70, 0) +
		stat(shell, 1, 0, 600) + stat(editor, shell, 25, 0) + stat(gateway, 1, 50, 0) + stat(21, gateway, 99, 0))
	testenv.WantEqual(t, after.localLoadSince(before), 12.5)
}
