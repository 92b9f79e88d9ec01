// PASSES: form-clusters-strict

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @effects_on_one_resource_keep_their_order
// CHECK-NEXT: "tf.Const"
// CHECK-NEXT: "tf.AssignSubVariableOp"(%arg1,
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: "tf.ReadVariableOp"(%arg0) :
// CHECK-NEXT: "tf.NoOp"() :
// CHECK-NEXT: tf_device.return
// CHECK-NEXT: {_replication_info = "c"} : () -> ()
// CHECK-NEXT: "tf.AssignAddVariableOp"(%arg0,
func.func @effects_on_one_resource_keep_their_order(%u: !handle, %n: !handle) {
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.ReadVariableOp"(%u) {_replication_info = "c"} : (!handle) -> tensor<f32>
  "tf.AssignSubVariableOp"(%n, %one) : (!handle, tensor<f32>) -> ()
  "tf.AssignAddVariableOp"(%u, %one) : (!handle, tensor<f32>) -> ()
  "tf.NoOp"() {_replication_info = "c"} : () -> ()
  return
}

// CHECK-LABEL: func @dependants_move_after_and_only_used_values_leave
// CHECK-NEXT: %[[EXP:.*]] = "tf.Exp"(%arg0)
// CHECK-NEXT: %[[OUT_A:[0-9]+]], %[[OUT_C:[0-9]+]] = "tf_device.cluster"
// CHECK-NEXT: %[[A:.*]] = "tf.Abs"(%arg0)
// CHECK-NEXT: %[[B:.*]] = "tf.Mul"(%[[A]], %[[EXP]])
// CHECK-NEXT: %[[C:.*]] = "tf.Tanh"(%[[B]])
// CHECK-NEXT: tf_device.return %[[A]], %[[C]]
// CHECK-NEXT: {_replication_info = "c", device = "/device:TPU:0", num_replicas = 1 : i64, topology = "t"}
// CHECK-NEXT: %[[NEG:.*]] = "tf.Neg"(%[[OUT_A]])
// CHECK-NEXT: %[[SIN:.*]] = "tf.Sin"(%[[NEG]])
// CHECK-NEXT: "tf.Cos"(%arg0)
// CHECK-NEXT: return %[[SIN]], %[[OUT_C]]
func.func @dependants_move_after_and_only_used_values_leave(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  "tf.TPUReplicateMetadata"() {_replication_info = "c", device = "/device:TPU:0", num_replicas = 1, topology = "t"} : () -> ()
  %a = "tf.Abs"(%x) {_replication_info = "c"} : (tensor<f32>) -> tensor<f32>
  %neg = "tf.Neg"(%a) : (tensor<f32>) -> tensor<f32>
  %exp = "tf.Exp"(%x) : (tensor<f32>) -> tensor<f32>
  %b = "tf.Mul"(%a, %exp) {_replication_info = "c"} : (tensor<f32>, tensor<f32>) -> tensor<f32>
  %sin = "tf.Sin"(%neg) : (tensor<f32>) -> tensor<f32>
  %c = "tf.Tanh"(%b) {_replication_info = "c"} : (tensor<f32>) -> tensor<f32>
  %cos = "tf.Cos"(%x) : (tensor<f32>) -> tensor<f32>
  return %sin, %c : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: func @interleaved_clusters_of_custom_ops
// CHECK-NEXT: %[[FIRST:[0-9]+]], %[[SECOND:[0-9]+]] = "tf_device.cluster"
// CHECK-NEXT: "tf.opA"
// CHECK-NEXT: "tf.opD"
// CHECK: {_replication_info = "one"}
// CHECK-NEXT: "tf_device.cluster"
// CHECK-NEXT: "tf.opB"(%[[FIRST]])
// CHECK-NEXT: "tf.opC"
// CHECK: {_replication_info = "two"}
func.func @interleaved_clusters_of_custom_ops() -> (tensor<i1>, tensor<i1>) {
  %a = "tf.opA"() {_replication_info = "one", is_stateless = true} : () -> tensor<i1>
  %b = "tf.opB"(%a) {_replication_info = "two", is_stateless = true} : (tensor<i1>) -> tensor<i1>
  %c = "tf.opC"(%b) {_replication_info = "two", is_stateless = true} : (tensor<i1>) -> tensor<i1>
  %d = "tf.opD"(%a) {_replication_info = "one", is_stateless = true} : (tensor<i1>) -> tensor<i1>
  return %c, %d : tensor<i1>, tensor<i1>
}

// -----
// PASSES: form-clusters
// WARNING: cyclic dependency: the cluster 'c' needs node 'Neg'

// CHECK-LABEL: func @cyclic
// CHECK-NEXT: "tf.Abs"(%arg0) {_replication_info = "c"}
// CHECK-NEXT: "tf.Neg"
// CHECK-NEXT: "tf.Exp"
func.func @cyclic(%x: tensor<f32>) -> tensor<f32> {
  %a = "tf.Abs"(%x) {_replication_info = "c"} : (tensor<f32>) -> tensor<f32>
  %b = "tf.Neg"(%a) : (tensor<f32>) -> tensor<f32>
  %c = "tf.Exp"(%b) {_replication_info = "c"} : (tensor<f32>) -> tensor<f32>
  return %c : tensor<f32>
}

// -----
// PASSES: form-clusters-strict
// ERROR: cyclic dependency: the cluster 'c' needs node 'Neg'

func.func @cyclic(%x: tensor<f32>) -> tensor<f32> {
  %a = "tf.Abs"(%x) {_replication_info = "c"} : (tensor<f32>) -> tensor<f32>
  %b = "tf.Neg"(%a) : (tensor<f32>) -> tensor<f32>
  %c = "tf.Exp"(%b) {_replication_info = "c"} : (tensor<f32>) -> tensor<f32>
  return %c : tensor<f32>
}

// -----
// PASSES: form-clusters-strict
// ERROR: cyclic dependency: the cluster 'c' needs node 'AssignVariableOp'

!handle = tensor<*x!tf_type.resource<tensor<f32>>>

func.func @cyclic_through_an_alias(%v: !handle, %x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %same = "tf.Identity"(%v) : (!handle) -> !handle
  %0 = "tf.ReadVariableOp"(%v) {_replication_info = "c"} : (!handle) -> tensor<f32>
  "tf.AssignVariableOp"(%same, %x) : (!handle, tensor<f32>) -> ()
  %1 = "tf.ReadVariableOp"(%v) {_replication_info = "c"} : (!handle) -> tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}

// -----
// PASSES: form-clusters
// ERROR: several TPUReplicateMetadata ops for the cluster 'c'

func.func @two_metadata_ops() {
  "tf.TPUReplicateMetadata"() {_replication_info = "c", num_replicas = 1} : () -> ()
  "tf.TPUReplicateMetadata"() {_replication_info = "c", num_replicas = 1} : () -> ()
  return
}
