package main

import (
	"fmt"
	"math"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
)

const (
	// leastRatio is what every row that the peer has must reach.
	leastRatio = 2
	// growthAllowance is for noise, and for the caches that only the smaller size fits in.
	growthAllowance = 1.5
)

// unit says how a row's figures are printed, and which way is better.
type unit string

const (
	perSecond    unit = ""
	milliseconds unit = " ms"
	microseconds unit = " µs"
	megabytes    unit = " MB"
	occasions    unit = " in all"
)

func (u unit) format(figure float64) string {
	switch {
	case u != occasions && figure < 10:
		return fmt.Sprintf("%.2f%s", figure, u)
	case u != occasions && figure < 100:
		return fmt.Sprintf("%.1f%s", figure, u)
	default:
		return humanize.Comma(int64(math.Round(figure))) + string(u)
	}
}

// advantage is how many times better figure is than baseline.
func (u unit) advantage(figure, baseline float64) float64 {
	if u == perSecond {
		return figure / baseline
	}
	return baseline / figure
}

func preamble(chosen settings) string {
	var text strings.Builder
	fmt.Fprintf(&text, "%s Applications of %.1f KB, %d clients, HTTP/1.1 over TLS, no compression.\n",
		comma(chosen.objects), float64(len(application(applicationName(0), 0, "v1.0.0")))/1000, clients)
	fmt.Fprintf(&text, "A figure of the suite targets is the median of %d, as is a restart. Any other is of one run.\n",
		chosen.runs)
	fmt.Fprintf(&text, "The clients are an ordinary user, bound to the role %s in each namespace.\n", memberRole)
	fmt.Fprintf(&text, "Hardware, shared with the load generator: %s.\n", hardware())
	text.WriteString("A ratio above 1 is in decklog's favour: more per second, less time or less memory.\n")
	text.WriteString("Growth is decklog's cost as a multiple of its cost at a smaller size, and then the same for the work.\n")
	return text.String()
}

func (s suite) table(ours, theirs results) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n### %s: %s\n\n", s.name, s.about)
	text.WriteString("| | kube-apiserver + etcd | decklog | ratio | target | growth | |\n|---|--:|--:|--:|--:|--:|---|\n")
	for _, r := range s.rows {
		if !r.ofConsole {
			fmt.Fprintf(&text, "| %s |\n", strings.Join(r.cells(ours, theirs), " | "))
		}
	}
	return text.String() + consoleTable(ours)
}

func (r row) cells(ours, theirs results) []string {
	var peer, ratio, target, growth string
	if !r.decklogOnly {
		peer = r.cell(theirs)
	}
	if times, known := r.ratio(ours, theirs); known && r.comparedWith.row != "" {
		ratio = fmt.Sprintf("%.2f× %s", times, r.comparedWith.called) // These are near 1, where a second decimal matters.
	} else if known {
		ratio = fmt.Sprintf("%.1f×", times)
	}
	if r.target > 0 {
		target = fmt.Sprintf("%g×", r.target)
	}
	if times, known := r.growth(ours); known {
		growth = fmt.Sprintf("%.2f× for %g×", times, r.work())
	}
	return []string{r.name, peer, r.cell(ours), ratio, target, growth, strings.Join(r.verdicts(ours, theirs), ", ")}
}

func (r row) cell(figures results) string {
	if figure, ok := figures[r.name]; ok {
		return r.unit.format(figure)
	}
	return ""
}

func (r row) verdicts(ours, theirs results) (verdicts []string) {
	ratio, known := r.ratio(ours, theirs)
	if known && r.target > 0 && ratio >= r.target {
		verdicts = append(verdicts, "met")
	} else if known && r.target > 0 {
		verdicts = append(verdicts, "**missed**")
	}
	if known && !r.decklogOnly && ratio < leastRatio {
		verdicts = append(verdicts, fmt.Sprintf("**below %d×**", leastRatio))
	}
	if r.outgrowsWork(ours) {
		verdicts = append(verdicts, "**outgrows its work**")
	}
	return verdicts
}

func (r row) ratio(ours, theirs results) (times float64, known bool) {
	against := r.comparedWith
	if !r.decklogOnly {
		against = baseline{row: r.name, ofPeer: true}
	}
	baselines := ours
	if against.ofPeer {
		baselines = theirs
	}
	figure, measured := ours[r.name]
	other, known := baselines[against.row]
	return r.unit.advantage(figure, other), measured && known
}

// growth is how many times more the job costs than it does at the smaller size.
func (r row) growth(ours results) (times float64, known bool) {
	figure, measured := ours[r.name]
	smaller, known := ours[r.grownFrom]
	return r.unit.advantage(smaller, figure), measured && known
}

func (r row) work() float64 {
	if r.linear {
		return 10
	}
	return 1
}

func (r row) outgrowsWork(ours results) bool {
	times, known := r.growth(ours)
	return known && times > r.work()*growthAllowance
}

// hardware describes as much of the machine as the system reveals.
func hardware() string {
	facts := []string{fmt.Sprintf("%d cores", runtime.NumCPU())}
	if system, err := procfs.NewDefaultFS(); err == nil {
		if processors, err := system.CPUInfo(); err == nil && len(processors) > 0 && processors[0].ModelName != "" {
			facts[0] += " of " + processors[0].ModelName
		}
		if memory, err := system.Meminfo(); err == nil && memory.MemTotalBytes != nil {
			facts = append(facts, humanize.IBytes(*memory.MemTotalBytes)+" of memory")
		}
	}
	return strings.Join(append(facts, runtime.GOOS+"/"+runtime.GOARCH), ", ")
}
