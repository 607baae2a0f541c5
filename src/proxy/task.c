#include "proxy/task.h"

#include "proxy/proxy.h"

static struct lock tasks_lock;
static struct engine_task *_Atomic tasks;
static bool are_halted;

void engine_add_task(struct engine_task *task)
{
    lock_acquire(&tasks_lock);
    task->next = tasks;
    tasks = task;
    lock_release(&tasks_lock);
    engine_wake_tasks();
}

void engine_remove_task(struct engine_task *task)
{
    lock_acquire(&tasks_lock);
    if (tasks == task)
        tasks = task->next;
    for (struct engine_task *each = tasks; each; each = each->next)
        if (each->next == task)
            each->next = task->next;
    lock_release(&tasks_lock);
}

void engine_wake_tasks(void)
{
    proxy_wake(&shards[0]);
}

void tasks_set_halted(bool halted)
{
    lock_acquire(&tasks_lock);
    are_halted = halted;
    lock_release(&tasks_lock);
}

enum task_state tasks_step(bool wait_for_lock)
{
    if (!atomic_load_explicit(&tasks, memory_order_relaxed))
        return TASK_IDLE;
    if (wait_for_lock)
        lock_acquire(&tasks_lock);
    else if (!lock_try_uncontended(&tasks_lock))
        return TASK_WAITING;
    enum task_state busiest = TASK_IDLE;
    for (struct engine_task *task = tasks; task && !are_halted; task = task->next) {
        enum task_state state = task->step(task);
        if (state > busiest)
            busiest = state;
    }
    lock_release(&tasks_lock);
    return busiest;
}
