import java.io.File;
import org.jacoco.core.analysis.Analyzer;
import org.jacoco.core.analysis.CoverageBuilder;
import org.jacoco.core.analysis.ICounter;
import org.jacoco.core.analysis.ILine;
import org.jacoco.core.analysis.ISourceFileCoverage;
import org.jacoco.core.tools.ExecFileLoader;

/** Prints, for each line of code: its number, 1 if it ran, its branches, those that were missed, and its file. */
public final class Coverage {
    /** Takes the agent's file and the class folders. */
    public static void main(String[] args) throws Exception {
        ExecFileLoader runs = new ExecFileLoader();
        runs.load(new File(args[0]));
        CoverageBuilder coverage = new CoverageBuilder();
        Analyzer analyzer = new Analyzer(runs.getExecutionDataStore(), coverage);
        for (int i = 1; i < args.length; i++) {
            analyzer.analyzeAll(new File(args[i]));
        }
        for (ISourceFileCoverage file : coverage.getSourceFiles()) {
            for (int number = file.getFirstLine(); number <= file.getLastLine(); number++) {
                ILine line = file.getLine(number);
                ICounter branches = line.getBranchCounter();
                if (line.getStatus() != ICounter.EMPTY) {
                    System.out.println(number + " " + (line.getStatus() == ICounter.NOT_COVERED ? 0 : 1) + " "
                            + branches.getTotalCount() + " " + branches.getMissedCount() + " "
                            + file.getPackageName() + "/" + file.getName());
                }
            }
        }
    }
}
