import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.CountDownLatch;
import org.globus.gram.*;
import org.globus.gsi.X509Credential;
import org.globus.gsi.gssapi.GlobusGSSCredentialImpl;
import org.ietf.jgss.GSSCredential;

// Arguments: gatekeeper, RSL, a proxy, another user's proxy. It waits for a line on stdin while the job runs.
public class Life {
    static GramJob job(String proxy, String rsl) throws Exception {
        return new GramJob(new GlobusGSSCredentialImpl(new X509Credential(proxy), GSSCredential.INITIATE_AND_ACCEPT), rsl);
    }

    public static void main(String[] args) throws Exception {
        GramJob job = job(args[2], args[1]);
        CountDownLatch ended = new CountDownLatch(1);
        job.addListener(changed -> {
            if (changed.getStatus() == GramJob.STATUS_DONE || changed.getStatus() == GramJob.STATUS_FAILED) ended.countDown();
        });
        job.request(args[0]);
        System.out.println(job.getIDAsString());
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        in.readLine();
        Gram.jobStatus(job);
        System.out.println(job.getStatusAsString());
        ended.await();
        System.out.println(job.getStatusAsString() + " " + job.getExitCode());

        GramJob second = job(args[2], "&(executable=/bin/sleep)(arguments=600)");
        second.request(args[0], true);
        second.cancel();
        Gram.jobStatus(second);
        System.out.println(second.getStatusAsString() + " " + second.getID().getPort());
        try {
            job(args[3], args[1]).request(args[0], true);
        } catch (GramException refusal) {
            System.out.println("refused");
        }
        System.exit(0);
    }
}
