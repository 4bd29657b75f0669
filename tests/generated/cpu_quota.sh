#!/usr/bin/env bash
# The default number of threads keeps within the affinity and the quotas of the control groups.
# shellcheck source=tests/generated/common.sh
source "$(dirname "$0")/common.sh"

link_program cpu_quota

# quota_is WANTED GROUPS: in the tree `mounted`, for a process with these lines in /proc/self/cgroup.
quota_is() {
  echo "$2" >groups
  prints "$1" ./cpu_quota groups mounted
}

# Version 2
mkdir -p mounted/outer/inner:1
quota_is none 0::/outer/inner:1
echo 'max 100000' | tee mounted/outer/cpu.max >mounted/outer/inner:1/cpu.max
quota_is none 0::/outer/inner:1
echo '250000 100000' >mounted/outer/cpu.max
quota_is 3 0::/outer/inner:1
echo '1000 50000' >mounted/outer/inner:1/cpu.max
quota_is 1 0::/outer/inner:1
quota_is 3 0::/outer
quota_is none 0::/
echo '400000 100000' >mounted/cpu.max
quota_is 4 0::/

# Version 1, in a container that has only its own group mounted.
rm -r mounted
mkdir -p mounted/cpu,cpuacct/job
echo 100000 | tee mounted/cpu,cpuacct/cpu.cfs_period_us >mounted/cpu,cpuacct/job/cpu.cfs_period_us
echo -1 >mounted/cpu,cpuacct/cpu.cfs_quota_us
echo 200000 >mounted/cpu,cpuacct/job/cpu.cfs_quota_us
quota_is none $'3:cpuset:/docker/id/job\n2:cpu,cpuacct:/docker/id\n0::/'
quota_is 2 $'3:cpuset:/\n2:cpu,cpuacct:/docker/id/job\n0::/'
echo 600000 >mounted/cpu,cpuacct/cpu.cfs_quota_us
quota_is 6 '2:cpuacct,cpu:/docker/id'
quota_is none 'nonsense'

needs taskset
first_cpu=$(taskset -cp $$ | sed 's/.*: //; s/[-,].*//')
prints 1 taskset -c "$first_cpu" ./cpu_quota
