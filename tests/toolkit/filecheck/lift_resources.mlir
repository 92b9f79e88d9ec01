// PASSES: decompose-resources-in-clusters,lift-resources
// TENSORFLOW: tf-device-decompose-resource-ops-in-cluster,tf-resource-op-lifting

!handle = tensor<*x!tf_type.resource<tensor<3xf32>>>
!value = tensor<3xf32>

// CHECK-LABEL: func @two_updates_and_a_read
// CHECK-NEXT: %[[R:.*]] = "tf.ReadVariableOp"(%arg0) {{.*}} -> tensor<3xf32>
// CHECK-NEXT: %[[RESULT:.*]], %[[FINAL:.*]] = "tf_device.cluster"
// CHECK-NEXT: %[[LESS:.*]] = "tf.Sub"(%[[R]], %arg1)
// CHECK-NEXT: %[[MORE:.*]] = "tf.AddV2"(%[[LESS]], %arg1)
// CHECK-NEXT: tf_device.return %[[MORE]], %[[MORE]] : tensor<3xf32>, tensor<3xf32>
// CHECK-NEXT: {cluster_attr = "kept"}
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[FINAL]])
// CHECK-NEXT: return %[[RESULT]]
func.func @two_updates_and_a_read(%v: !handle, %x: !value) -> !value {
  %0 = "tf_device.cluster"() ({
    "tf.AssignSubVariableOp"(%v, %x) : (!handle, !value) -> ()
    "tf.AssignAddVariableOp"(%v, %x) : (!handle, !value) -> ()
    %1 = "tf.ReadVariableOp"(%v) : (!handle) -> !value
    tf_device.return %1 : !value
  }) {cluster_attr = "kept"} : () -> !value
  return %0 : !value
}

// CHECK-LABEL: func @reads_collapse_and_keep_their_place
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %arg1)
// CHECK-NEXT: %[[R:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: "tf.Mul"(%[[R]], %[[R]])
// CHECK-NEXT: tf_device.return
// CHECK-NOT: "tf.AssignVariableOp"
// CHECK: return
func.func @reads_collapse_and_keep_their_place(%v: !handle, %x: !value) -> !value {
  "tf.AssignVariableOp"(%v, %x) : (!handle, !value) -> ()
  %0 = "tf_device.cluster"() ({
    %1 = "tf.ReadVariableOp"(%v) : (!handle) -> !value
    %same = "tf.Identity"(%v) : (!handle) -> !handle
    %2 = "tf.ReadVariableOp"(%same) : (!handle) -> !value
    %3 = "tf.Mul"(%1, %2) : (!value, !value) -> !value
    tf_device.return %3 : !value
  }) : () -> !value
  return %0 : !value
}

// CHECK-LABEL: func @only_the_last_write_survives
// CHECK-NEXT: %[[FINAL:.*]] = "tf_device.cluster"
// CHECK-NEXT: tf_device.return %arg2 :
// CHECK: "tf.AssignVariableOp"(%arg0, %[[FINAL]])
// CHECK-NEXT: %[[LATER:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: return %[[LATER]]
func.func @only_the_last_write_survives(%v: !handle, %x: !value, %y: !value) -> !value {
  "tf_device.cluster"() ({
    "tf.AssignVariableOp"(%v, %x) : (!handle, !value) -> ()
    "tf.AssignVariableOp"(%v, %y) : (!handle, !value) -> ()
    tf_device.return
  }) : () -> ()
  %0 = "tf.ReadVariableOp"(%v) : (!handle) -> !value
  return %0 : !value
}

// CHECK-LABEL: func @a_handle_made_inside_stays
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: %[[V:.*]] = "tf.VarHandleOp"
// CHECK-NEXT: "tf.AssignVariableOp"(%[[V]], %arg0)
// CHECK-NEXT: tf_device.return
func.func @a_handle_made_inside_stays(%x: !value) {
  "tf_device.cluster"() ({
    %v = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> !handle
    "tf.AssignVariableOp"(%v, %x) : (!handle, !value) -> ()
    tf_device.return
  }) : () -> ()
  return
}

// -----
// PASSES: lift-resources
// TENSORFLOW: tf-resource-op-lifting

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @loop
// CHECK-NEXT: %[[R:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[FINAL:.*]] = "tf_device.cluster"
// CHECK-NEXT: %[[LAST:.*]] = "tf.While"(%[[R]])
// CHECK-NEXT: tf_device.return %[[LAST]]
// CHECK: "tf.AssignVariableOp"(%arg0, %[[FINAL]])
// CHECK-NEXT: return
func.func @loop(%v: !handle) {
  "tf_device.cluster"() ({
    %0 = "tf.While"(%v) {cond = @is_small, body = @double, is_stateless = false} : (!handle) -> !handle
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func private @is_small
// CHECK-NOT: tf_type.resource
// CHECK: "tf.Less"(%arg0,
func.func private @is_small(%v: !handle) -> tensor<i1> {
  %limit = "tf.Const"() {value = dense<100.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<f32>
  %1 = "tf.Less"(%0, %limit) : (tensor<f32>, tensor<f32>) -> tensor<i1>
  return %1 : tensor<i1>
}

// CHECK-LABEL: func private @double
// CHECK-NEXT: %[[TWICE:.*]] = "tf.AddV2"(%arg0, %arg0)
// CHECK-NEXT: return %[[TWICE]]
func.func private @double(%v: !handle) -> !handle {
  %0 = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<f32>
  %1 = "tf.AddV2"(%0, %0) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  "tf.AssignVariableOp"(%v, %1) : (!handle, tensor<f32>) -> ()
  return %v : !handle
}

// -----
// PASSES: lift-resources
// TENSORFLOW: tf-resource-op-lifting

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @branch
// CHECK-NEXT: %[[R:.*]] = "tf.ReadVariableOp"(%arg1)
// CHECK-NEXT: %[[FINAL:.*]] = "tf_device.cluster"
// CHECK-NEXT: %[[CHOSEN:.*]] = "tf.If"(%arg0, %[[R]])
// CHECK-NEXT: tf_device.return %[[CHOSEN]]
// CHECK: "tf.AssignVariableOp"(%arg1, %[[FINAL]])
func.func @branch(%p: tensor<i1>, %v: !handle) {
  "tf_device.cluster"() ({
    %0 = "tf.If"(%p, %v) {then_branch = @reset, else_branch = @leave, is_stateless = false} : (tensor<i1>, !handle) -> !handle
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func private @reset
// CHECK-NEXT: %[[ZERO:.*]] = "tf.Const"
// CHECK-NEXT: return %[[ZERO]]
func.func private @reset(%v: !handle) -> !handle {
  %zero = "tf.Const"() {value = dense<0.0> : tensor<f32>} : () -> tensor<f32>
  "tf.AssignVariableOp"(%v, %zero) : (!handle, tensor<f32>) -> ()
  return %v : !handle
}

// CHECK-LABEL: func private @leave
// CHECK-NEXT: return %arg0
func.func private @leave(%v: !handle) -> !handle {
  return %v : !handle
}

// -----
// PASSES: lift-resources

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @two_handles_of_one_variable
// CHECK-NOT: "tf.ReadVariableOp"
// CHECK: %[[RESULT:.*]], %[[FINAL:.*]] = "tf_device.cluster"
// CHECK-NEXT: tf_device.return %arg0, %arg0
// CHECK: "tf.AssignVariableOp"(%{{.*}}, %[[FINAL]])
func.func @two_handles_of_one_variable(%x: tensor<f32>) -> tensor<f32> {
  %a = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> !handle
  %b = "tf.VarHandleOp"() {container = "", shared_name = "v"} : () -> !handle
  %0 = "tf_device.cluster"() ({
    "tf.AssignVariableOp"(%a, %x) : (!handle, tensor<f32>) -> ()
    %1 = "tf.ReadVariableOp"(%b) : (!handle) -> tensor<f32>
    tf_device.return %1 : tensor<f32>
  }) : () -> tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: func @a_returned_handle_is_the_input
// CHECK-NEXT: %[[R:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[VALUE:[0-9]+]] = "tf_device.cluster"
// CHECK-NEXT: tf_device.return %[[R]] : tensor<f32>
// CHECK: return %arg0, %[[VALUE]]
func.func @a_returned_handle_is_the_input(%v: !handle) -> (!handle, tensor<f32>) {
  %0:2 = "tf_device.cluster"() ({
    %1 = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<f32>
    tf_device.return %v, %1 : !handle, tensor<f32>
  }) : () -> (!handle, tensor<f32>)
  return %0#0, %0#1 : !handle, tensor<f32>
}

// CHECK-LABEL: func @a_variable_with_another_user_stays
// CHECK-NEXT: %[[W:.*]] = "tf.ReadVariableOp"(%arg1)
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: "tf.AssignAddVariableOp"(%arg0, %[[W]])
// CHECK-NEXT: "tf.ReadVariableOp"(%arg0)
func.func @a_variable_with_another_user_stays(%v: !handle, %w: !handle) -> tensor<f32> {
  %0 = "tf_device.cluster"() ({
    %1 = "tf.ReadVariableOp"(%w) : (!handle) -> tensor<f32>
    "tf.AssignAddVariableOp"(%v, %1) : (!handle, tensor<f32>) -> ()
    %2 = "tf.ReadVariableOp"(%v) : (!handle) -> tensor<f32>
    tf_device.return %2 : tensor<f32>
  }) : () -> tensor<f32>
  return %0 : tensor<f32>
}

// -----
// PASSES: lift-resources
// TENSORFLOW: tf-resource-op-lifting
// ERROR: result 0 of node 'If' .* cannot be traced to one of its inputs

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

func.func @a_branch_chooses_the_handle(%p: tensor<i1>, %v: !handle, %w: !handle) -> tensor<f32> {
  %0 = "tf_device.cluster"() ({
    %1 = "tf.If"(%p, %v, %w) {then_branch = @first, else_branch = @second, is_stateless = false} : (tensor<i1>, !handle, !handle) -> !handle
    %2 = "tf.ReadVariableOp"(%1) : (!handle) -> tensor<f32>
    tf_device.return %2 : tensor<f32>
  }) : () -> tensor<f32>
  return %0 : tensor<f32>
}
func.func private @first(%v: !handle, %w: !handle) -> !handle {
  return %v : !handle
}
func.func private @second(%v: !handle, %w: !handle) -> !handle {
  return %w : !handle
}
