; `trees` as tools/workloads emits it: each recursive function is inlined into itself once, its base
; case is inlined at the calls that remain, and each call of @count polls.

@Node = external constant i8  ; the header, then `left` at 8 and `right` at 16
declare void @weir.use_thread(ptr)
declare void @weir.poll()
declare void @weir.keep_alive(ptr addrspace(1))
declare ptr addrspace(1) @weir.allocate(ptr)
declare ptr addrspace(1) @weir.load(ptr addrspace(1))
declare void @weir.store(ptr addrspace(1), ptr addrspace(1))

; ---- Building. No depth that @build gets is 0.

define internal ptr addrspace(1) @join(ptr %thread, ptr %subtree, i64 %depth) alwaysinline {
  call void @weir.use_thread(ptr %thread)
  %below = sub i64 %depth, 1
  %left = call ptr addrspace(1) %subtree(ptr %thread, i64 %below)
  %right = call ptr addrspace(1) %subtree(ptr %thread, i64 %below)
  %node = call ptr addrspace(1) @weir.allocate(ptr @Node)
  %left_slot = getelementptr i8, ptr addrspace(1) %node, i64 8
  call void @weir.store(ptr addrspace(1) %left_slot, ptr addrspace(1) %left)
  %right_slot = getelementptr i8, ptr addrspace(1) %node, i64 16
  call void @weir.store(ptr addrspace(1) %right_slot, ptr addrspace(1) %right)
  ret ptr addrspace(1) %node
}

define internal ptr addrspace(1) @leaf_or(ptr %thread, ptr %inner, i64 %depth) alwaysinline {
  call void @weir.use_thread(ptr %thread)
  %is_leaf = icmp eq i64 %depth, 0
  br i1 %is_leaf, label %leaf, label %deeper
leaf:
  %node = call ptr addrspace(1) @weir.allocate(ptr @Node)
  ret ptr addrspace(1) %node
deeper:
  %tree = call ptr addrspace(1) %inner(ptr %thread, i64 %depth)
  ret ptr addrspace(1) %tree
}

define internal ptr addrspace(1) @grandchild(ptr %thread, i64 %depth) alwaysinline {
  %tree = call ptr addrspace(1) @leaf_or(ptr %thread, ptr @build, i64 %depth)
  ret ptr addrspace(1) %tree
}

define internal ptr addrspace(1) @inner_child(ptr %thread, i64 %depth) alwaysinline {
  %tree = call ptr addrspace(1) @join(ptr %thread, ptr @grandchild, i64 %depth)
  ret ptr addrspace(1) %tree
}

define internal ptr addrspace(1) @child(ptr %thread, i64 %depth) alwaysinline {
  %tree = call ptr addrspace(1) @leaf_or(ptr %thread, ptr @inner_child, i64 %depth)
  ret ptr addrspace(1) %tree
}

define internal ptr addrspace(1) @build(ptr %thread, i64 %depth) noinline {
  %tree = call ptr addrspace(1) @join(ptr %thread, ptr @child, i64 %depth)
  ret ptr addrspace(1) %tree
}

; ---- Counting. Each function adds to %sum. A node that has a left child has a right one.

define internal i64 @visit_children(ptr %thread, ptr %visit, ptr addrspace(1) %node,
                                    ptr addrspace(1) %left, i64 %sum) alwaysinline {
  %with_left = call i64 %visit(ptr %thread, ptr addrspace(1) %left, i64 %sum)
  %right_slot = getelementptr i8, ptr addrspace(1) %node, i64 16
  %right = call ptr addrspace(1) @weir.load(ptr addrspace(1) %right_slot)
  %with_both = call i64 %visit(ptr %thread, ptr addrspace(1) %right, i64 %with_left)
  ret i64 %with_both
}

define internal i64 @visit(ptr %thread, ptr %below, ptr addrspace(1) %node, i64 %sum) alwaysinline {
  %with_node = add i64 %sum, 1
  %left_slot = getelementptr i8, ptr addrspace(1) %node, i64 8
  %left = call ptr addrspace(1) @weir.load(ptr addrspace(1) %left_slot)
  %is_leaf = icmp eq ptr addrspace(1) %left, null
  br i1 %is_leaf, label %leaf, label %deeper
leaf:
  ret i64 %with_node
deeper:
  %all = call i64 %below(ptr %thread, ptr addrspace(1) %node, ptr addrspace(1) %left, i64 %with_node)
  ret i64 %all
}

define internal i64 @visit_deep(ptr %thread, ptr addrspace(1) %node, i64 %sum) alwaysinline {
  %all = call i64 @visit(ptr %thread, ptr @count, ptr addrspace(1) %node, i64 %sum)
  ret i64 %all
}

define internal i64 @count_inlined(ptr %thread, ptr addrspace(1) %node, ptr addrspace(1) %left,
                                   i64 %sum) alwaysinline {
  %all = call i64 @visit_children(ptr %thread, ptr @visit_deep, ptr addrspace(1) %node,
                                  ptr addrspace(1) %left, i64 %sum)
  ret i64 %all
}

define internal i64 @visit_child(ptr %thread, ptr addrspace(1) %node, i64 %sum) alwaysinline {
  %all = call i64 @visit(ptr %thread, ptr @count_inlined, ptr addrspace(1) %node, i64 %sum)
  ret i64 %all
}

; All that is below %node.
define internal i64 @count(ptr %thread, ptr addrspace(1) %node, ptr addrspace(1) %left,
                           i64 %sum) noinline {
  call void @weir.use_thread(ptr %thread)
  call void @weir.poll()
  %all = call i64 @visit_children(ptr %thread, ptr @visit_child, ptr addrspace(1) %node,
                                  ptr addrspace(1) %left, i64 %sum)
  ret i64 %all
}

; ---- The workload

define internal i64 @mix(i64 %hash, i64 %value) alwaysinline {
  %both = xor i64 %hash, %value
  %mixed = mul i64 %both, 1099511628211
  ret i64 %mixed
}

define i64 @trees(ptr %thread, ptr %marks, i64 %n, ptr %start, ptr %stop) {
entry:
  call void @weir.use_thread(ptr %thread)
  call void %start(ptr %marks) "weir-runtime"
  %stretch_depth = add i64 %n, 1
  %stretch = call ptr addrspace(1) @build(ptr %thread, i64 %stretch_depth)
  %stretch_nodes = call i64 @visit_deep(ptr %thread, ptr addrspace(1) %stretch, i64 0)
  %first_hash = call i64 @mix(i64 0, i64 %stretch_nodes)
  %long_lived = call ptr addrspace(1) @build(ptr %thread, i64 %n)
  br label %next_depth

next_depth:
  %depth = phi i64 [ 4, %entry ], [ %deeper, %end_depth ]
  %hash = phi i64 [ %first_hash, %entry ], [ %next_hash, %end_depth ]
  %is_done = icmp ugt i64 %depth, %n
  br i1 %is_done, label %done, label %begin_depth
begin_depth:
  %shift = sub i64 %n, %depth
  %tree_count = shl i64 16, %shift
  br label %next_tree
next_tree:
  %remaining = phi i64 [ %tree_count, %begin_depth ], [ %fewer, %next_tree ]
  %sum = phi i64 [ 0, %begin_depth ], [ %next_sum, %next_tree ]
  %tree = call ptr addrspace(1) @build(ptr %thread, i64 %depth)
  %next_sum = call i64 @visit_deep(ptr %thread, ptr addrspace(1) %tree, i64 %sum)
  %fewer = sub i64 %remaining, 1
  %more = icmp ne i64 %fewer, 0
  br i1 %more, label %next_tree, label %end_depth
end_depth:
  %next_hash = call i64 @mix(i64 %hash, i64 %next_sum)
  %deeper = add i64 %depth, 2
  br label %next_depth

done:
  %long_lived_nodes = call i64 @visit_deep(ptr %thread, ptr addrspace(1) %long_lived, i64 0)
  %checksum = call i64 @mix(i64 %hash, i64 %long_lived_nodes)
  call void %stop(ptr %marks) "weir-runtime"
  call void @weir.keep_alive(ptr addrspace(1) %long_lived)
  ret i64 %checksum
}
